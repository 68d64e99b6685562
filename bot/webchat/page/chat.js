// The page: it shows the server's screen, and sends back what the person does.

import { element, render } from "/blocks.js";

const $ = (selector) => document.querySelector(selector);
const threads = new Map();
const drawn = new Map();
let trigger = "";
let drawnHome = "";
let openViewId;
let update;

async function send(action) {
  try {
    const response = await fetch("/", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(action) });
    showError(response.ok ? "" : await response.text());
    return response.ok ? await response.json() : null;
  } catch {
    showError("askwell chat is not running. Start it again; what you typed is still here.");
    return null;
  }
}

function showError(text) {
  Object.assign($("#trouble"), { textContent: text, hidden: !text });
}

function newTrigger() {
  return (trigger = crypto.randomUUID());
}

function makePressHandler(thread, isPrivate) {
  return ({ action_id: action, value = "" }) => {
    if (action.split(":")[0] === "ask") showTab("messages");
    send({ do: "press", action, value, thread, private: isPrivate, trigger: newTrigger() });
  };
}

function compose(form, thread) {
  const field = form.querySelector("textarea");
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const text = field.value.trim();
    field.value = "";
    if (text && !(await send({ do: "say", text, thread, trigger: newTrigger() }))) field.value = text;
  };
  return form;
}

function getThread(id) {
  if (!threads.has(id)) {
    const field = element("textarea", { rows: 1, ariaLabel: "Reply in this thread", placeholder: "Follow up in this thread" });
    const thread = {
      posts: element("div"),
      status: element("p", { className: "status", role: "status" }),
      reply: compose(element("form", { className: "composer" }, field, element("button", {}, "Reply")), id),
    };
    $("#messages").append(element("section", {}, ...Object.values(thread)));
    threads.set(id, thread);
  }
  return threads.get(id);
}

// As much of a new chart as fits below the start of its answer.
function reveal({ target }) {
  const post = target.closest("article");
  if (post !== [...drawn.values()].at(-1).post) return;
  post.scrollIntoView({ block: "nearest" });
  const answer = post.previousElementSibling;
  if (answer?.getBoundingClientRect().top < $("main").offsetTop) answer.scrollIntoView();
}

function renderEntry(entry) {
  if (entry.blocks) return render(entry.blocks, makePressHandler(entry.private ? "" : entry.thread || entry.ts, !!entry.private));
  const address = `/file/${entry.ts}`;
  if (entry.file?.endsWith(".png")) return [element("a", { href: address, target: "_blank" }, element("img", { src: address, alt: entry.text, onload: reveal }))];
  if (entry.file) return [element("a", { href: address, download: entry.file }, entry.file), element("p", { className: "small" }, entry.text)];
  const fix = element("button", { onclick: () => send({ do: "fix", text: entry.text }) }, "Fix this SQL");
  return [element("p", {}, entry.text), /\bselect\b/i.test(entry.text) && fix];
}

// Only what changed is drawn again, so that focus and half-typed replies stay.
function drawMessages({ entries, statuses }) {
  let first;
  for (const entry of entries) {
    const json = JSON.stringify(entry);
    const old = drawn.get(entry.ts);
    if (old?.json === json) continue;
    const sender = element("p", { className: "sender" }, entry.mine ? "You" : "askwell");
    const post = element("article", { className: entry.mine ? "mine" : "" }, !entry.file && sender, ...renderEntry(entry));
    const thread = getThread(entry.thread || (entry.file && [...threads.keys()].at(-1)) || entry.ts);
    if (entry.private && !entry.thread) thread.reply.hidden = true;
    old ? old.post.replaceWith(post) : thread.posts.append(post);
    drawn.set(entry.ts, { json, post });
    if (!old && (entry.mine || !entry.file?.endsWith(".png")) && (!first || !entry.thread)) first = post;
  }
  for (const [id, { status }] of threads) status.textContent = statuses[id] ? `askwell is ${statuses[id]}…` : "";
  first?.scrollIntoView({ block: first.className === "mine" || first.offsetHeight > $("main").offsetHeight / 2 ? "start" : "nearest" });
}

function drawForm(view) {
  // The outcome of a form may arrive before the view that waits for it.
  if (view.external_id && update?.replaces === view.external_id) return drawForm(update);
  openViewId = view.external_id;
  const dialog = $("dialog");
  const close = element("button", { type: "button", onclick: () => dialog.close() }, view.close.text);
  const submit = view.submit && element("button", { className: "primary" }, view.submit.text);
  const title = element("h2", { id: "form-title" }, view.title.text);
  const form = element("form", {}, title, ...render(view.blocks), element("div", { className: "actions" }, submit, close));
  form.onsubmit = async (event) => {
    event.preventDefault();
    const fields = [...form.querySelectorAll("[name]")];
    const inputs = Object.fromEntries(fields.map((field) => [field.name, field.value]));
    const outcome = await send({ do: "submit", form: view.callback_id, inputs, metadata: view.private_metadata });
    if (!outcome) return;
    for (const field of fields) field.nextSibling.textContent = outcome.errors[field.name] ?? "";
    const invalid = fields.find((field) => outcome.errors[field.name]);
    if (invalid) invalid.focus();
    else outcome.replacement ? drawForm(outcome.replacement) : dialog.close();
  };
  dialog.replaceChildren(form);
  dialog.open ? close.focus() : dialog.showModal();
  for (const field of form.querySelectorAll("textarea")) field.setSelectionRange(0, 0), (field.scrollTop = 0);
}

function draw(screen) {
  drawMessages(screen);
  if (screen.home && JSON.stringify(screen.home) !== drawnHome) {
    drawnHome = JSON.stringify(screen.home);
    $("#home").replaceChildren(...render(screen.home.blocks, makePressHandler("", false)));
  }
  if (trigger && screen.form?.trigger === trigger) {
    trigger = "";
    drawForm(screen.form);
  }
  update = screen.update;
  if (openViewId && update?.replaces === openViewId) drawForm(update);
}

function showTab(view) {
  for (const name of ["messages", "home"]) {
    $(`#${name}`).hidden = name !== view;
    $(`#to-${name}`).ariaCurrent = name === view ? "page" : null;
  }
  $("#composer").hidden = view === "home";
}

async function pollScreen() {
  for (let version = 0; ; ) {
    const screen = await fetch(`/screen/${version}`).then((response) => response.json()).catch(() => null);
    if (screen) {
      if (!version) showError("");
      version = screen.version;
      draw(screen);
    } else {
      version = 0;
      showError("askwell chat is not running. This page will continue when you start it again.");
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
}

// Chromium gives the focus back when a dialog closes, but not always the caret.
$("dialog").onclose = () => {
  const focused = document.activeElement;
  focused.blur();
  focused.focus();
};
compose($("#composer"), "");
$("#to-messages").onclick = () => showTab("messages");
$("#to-home").onclick = () => {
  showTab("home");
  $("main").scrollTo(0, 0);
  send({ do: "home" });
};
pollScreen();
