// The page: it shows the server's screen, and sends back what the person does.

import { render } from "/blocks.js";
import { aimAt, isTyping, startComposer } from "/composer.js";
import { $, element } from "/dom.js";
import { awaitNewThread, drawMessages } from "/messages.js";

const QUESTION_ACTIONS = ["ask", "metric", "dig"];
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
    if (QUESTION_ACTIONS.includes(action.split(":")[0])) {
      showTab("messages");
      if (!thread) awaitNewThread();
      else if (!isTyping()) aimAt(thread, { focus: matchMedia("(pointer: fine)").matches });
    }
    send({ do: "press", action, value, thread, private: isPrivate, trigger: newTrigger() });
  };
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
  drawMessages(screen, { makePressHandler, fix: (text) => send({ do: "fix", text }) });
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
  $("#steps").hidden = $("#composer").hidden = view === "home";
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
startComposer((text, thread) => send({ do: "say", text, thread, trigger: newTrigger() }));
$("#to-messages").onclick = () => showTab("messages");
$("#to-home").onclick = () => {
  showTab("home");
  $("main").scrollTo(0, 0);
  send({ do: "home" });
};
pollScreen();
