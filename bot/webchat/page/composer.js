// The one box to type in. It stays in view, and says which thread it writes to.

import { $ } from "/dom.js";

const field = $("#composer textarea");
let target = "";

export function getTarget() {
  return target;
}

export function isTyping() {
  return field.value !== "";
}

// With no thread, what is typed starts a new one.
export function aimAt(thread, { focus = false } = {}) {
  const section = thread && document.getElementById(thread);
  target = thread;
  sessionStorage.setItem("thread", thread);
  for (const other of document.querySelectorAll("#messages > section")) other.classList.toggle("current", other === section);
  $("#target").textContent = thread ? `Replying in: ${section?.dataset.title ?? "this thread"}` : "New question";
  $("#new-question").hidden = !thread;
  $("#composer").classList.toggle("replying", !!thread);
  $("#composer .primary").textContent = thread ? "Reply" : "Send";
  field.ariaLabel = thread ? "Reply in the thread" : "Ask a new question";
  field.placeholder = thread ? "Follow up, such as “by week”" : "Ask a question, /define or /fix";
  if (focus) field.focus();
}

// `say` sends a text to a thread, and returns the server's response, or null if it failed.
export function startComposer(say) {
  let sending = Promise.resolve();
  field.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") aimAt("");
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    field.form.requestSubmit();
  };
  field.form.onsubmit = (event) => {
    event.preventDefault();
    const text = field.value.trim();
    field.value = "";
    field.focus();
    if (!text) return;
    // A follow-up waits until the question before it has its thread.
    sending = sending.then(async () => {
      const sentTo = target;
      const response = await say(text, sentTo);
      if (!response) field.value = [text, field.value].filter(Boolean).join("\n");
      else if (target === sentTo) aimAt(response.thread ?? "");
    });
  };
  $("#new-question").onclick = () => aimAt("", { focus: true });
  aimAt(sessionStorage.getItem("thread") ?? "");
}
