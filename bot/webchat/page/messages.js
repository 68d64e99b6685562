// The threads and their messages. Only what changed is drawn again, so that focus and open tables stay.

import { image, render } from "/blocks.js";
import { aimAt, getTarget, isTyping } from "/composer.js";
import { $, element, unescapeText } from "/dom.js";

const threads = new Map();
const drawn = new Map();
const looseSteps = $("#steps");
let awaitsNewThread = false;
let followed;

// The next thread that the bot starts is one that the person asked for.
export function awaitNewThread() {
  awaitsNewThread = true;
}

// `actions` has `makePressHandler` and `fix`.
export function drawMessages({ entries, kept, files, steps }, actions) {
  const isFirstDraw = !drawn.size;
  const main = $("main");
  const isAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < main.clientHeight / 4;
  const isHome = $("#messages").hidden;
  let newest;
  for (const entry of entries) {
    const json = JSON.stringify(entry);
    const old = drawn.get(entry.ts);
    if (old?.json === json) continue;
    const id = entry.thread || (entry.file && [...threads.keys()].at(-1)) || entry.ts;
    const post = element("article", { className: entry.mine ? "mine" : "" }, renderSender(entry), ...renderEntry(entry, actions));
    old ? old.post.replaceWith(post) : getThread(id, entry).posts.append(post);
    drawn.set(entry.ts, { json, post, entry });
    if (old) continue;
    if (awaitsNewThread && !entry.thread) {
      awaitsNewThread = false;
      if (!entry.private && !isTyping()) aimAt(id);
    }
    const isAwaited = entry.mine || entry.private || id === getTarget() || isAtEnd;
    if (isFirstDraw ? entry.mine || !entry.thread : isAwaited && (!newest || newest.className === "mine")) newest = post;
  }
  removeExpired(new Set(kept), new Set(files));
  for (const [id, thread] of threads) drawSteps(thread.steps, steps[id]);
  drawSteps(looseSteps, steps[""]);
  aimAt(isFirstDraw && !threads.has(getTarget()) ? "" : getTarget());
  if (newest && !isHome) follow(newest);
  else if (newest) followed = newest;
}

function getThread(id, first) {
  if (!threads.has(id)) {
    const reply = element("button", { type: "button", className: "reply", onclick: () => aimAt(id, { focus: true }) }, "Reply in this thread");
    const thread = { posts: element("div"), steps: element("div", { className: "steps", role: "status" }) };
    thread.section = element("section", { id }, thread.posts, thread.steps, !(first.private && !first.thread) && reply);
    thread.section.dataset.title = first.mine ? first.text : unescapeText(first.text);
    $("#messages").append(thread.section);
    threads.set(id, thread);
  }
  return threads.get(id);
}

function renderSender({ mine, ts, private: isPrivate }) {
  const time = new Date(ts * 1000);
  const isToday = time.toDateString() === new Date().toDateString();
  const when = time.toLocaleString(undefined, { dateStyle: isToday ? undefined : "medium", timeStyle: "short" });
  const note = element("span", { className: "small" }, isPrivate ? `${when} · Only visible to you` : when);
  return element("p", { className: "sender" }, mine ? "You" : "askwell", note);
}

function renderEntry(entry, { makePressHandler, fix }) {
  if (entry.blocks) return render(entry.blocks, makePressHandler(entry.private ? "" : entry.thread || entry.ts, entry.private));
  const address = `/file/${entry.ts}`;
  if (entry.file?.endsWith(".png")) return [image({ image_url: address, alt_text: entry.text })];
  if (entry.file) return [element("a", { href: address, download: entry.file }, entry.file), element("p", { className: "small" }, entry.text)];
  const fixButton = element("button", { onclick: () => fix(entry.text) }, "Fix this SQL");
  return [element("p", {}, entry.text), /\bselect\b/i.test(entry.text) && fixButton];
}

function removeExpired(kept, files) {
  for (const [ts, { post, entry }] of drawn) {
    if (!kept.has(ts)) {
      post.remove();
      drawn.delete(ts);
    } else if (entry.file && !files.has(ts)) {
      post.querySelector("a, img")?.replaceWith(element("p", {}, `${entry.file} is no longer kept. Ask for it again.`));
    }
  }
  for (const [id, { section, posts }] of threads) {
    if (posts.childElementCount) continue;
    section.remove();
    threads.delete(id);
  }
}

function drawSteps(list, steps = []) {
  const lines = steps.map((step, index) => (index < steps.length - 1 ? `✓ ${step[0].toUpperCase()}${step.slice(1)}` : `askwell is ${step}…`));
  if (list.textContent === lines.join("")) return;
  list.replaceChildren(...lines.map((line) => element("p", {}, line)));
  const isAwaited = list === looseSteps || list.parentElement.id === getTarget();
  if (lines.length && isAwaited && followed) list.scrollIntoView({ block: "nearest" });
}

function follow(post) {
  followed = post;
  reveal();
}

// Shows as much of the newest message as fits below its start, or below the question that it answers.
function reveal() {
  if (!followed?.isConnected) return;
  const question = followed.previousElementSibling?.matches(".mine") && followed.previousElementSibling;
  const start = question && question.offsetHeight < $("main").clientHeight / 4 ? question : followed;
  followed.closest("section").lastElementChild.scrollIntoView({ block: "nearest" });
  if (start.getBoundingClientRect().top < $("main").getBoundingClientRect().top) start.scrollIntoView();
}

// A message grows as its charts are drawn, so it is followed until the person turns to the page.
new ResizeObserver(reveal).observe($("#messages"));
for (const type of ["wheel", "pointerdown", "focusin"]) $("main").addEventListener(type, () => (followed = null), { passive: true });
