// Block Kit as elements.

import { chart } from "/chart.js";
import { element, shape, unescapeText } from "/dom.js";
import { menu } from "/menu.js";
import { dataTable, plainTable } from "/table.js";

const THUMB = "M7 10v11H3V10zM7 10l4-7c2 0 3 1.5 2.5 3.5L13 9h6c1.5 0 2.3 1.2 2 2.5l-1.8 8c-.2 1-1 1.5-2 1.5H7";

// `press` is called with the `action_id` and `value` of what was chosen.
export function render(blocks, press) {
  const one = (node) => (kinds[node.type] ?? unknown)(node);
  const all = (nodes) => nodes.map(one);
  const kinds = {
    header: ({ text }) => element("h2", {}, text.text),
    divider: () => element("hr"),
    section,
    context: ({ elements }) => element("p", { className: "small" }, ...all(elements)),
    actions: ({ elements }) => element("div", { className: "actions" }, ...all(elements)),
    context_actions: ({ elements }) => element("div", { className: "actions thumbs" }, ...all(elements)),
    container,
    button: (node) => element("button", { type: "button", onclick: () => press(node) }, node.text.text),
    overflow: ({ action_id, options }) => menu(options, ({ value }) => press({ action_id, value })),
    feedback_buttons: thumbs,
    plain_text: ({ text }) => element("span", {}, text),
    mrkdwn,
    rich_text: ({ elements }) => element("div", {}, ...all(elements)),
    rich_text_section: ({ elements }) => element("p", {}, ...all(elements)),
    rich_text_list: ({ elements }) => element("ul", {}, ...all(elements).map((item) => element("li", {}, item))),
    rich_text_preformatted: ({ elements }) => element("pre", { tabIndex: 0 }, ...all(elements)),
    text: ({ text, style = {} }) => element(style.code ? "code" : style.bold ? "strong" : "span", {}, text),
    link: ({ text, url }) => element("span", {}, text ?? url),
    image,
    table: plainTable,
    data_table: dataTable,
    data_visualization: chart,
    input,
  };

  function section({ text, accessory }) {
    const control = accessory && one(accessory);
    if (accessory?.text) control.ariaLabel = `${accessory.text.text}: ${text.text}`;
    return element("div", { className: "row" }, one(text), control);
  }

  function container({ title, is_collapsible: canFold, default_collapsed: isFolded, child_blocks: children }) {
    return element("details", { open: !(canFold && isFolded) }, element("summary", {}, title.text), ...all(children));
  }

  function thumbs({ action_id, positive_button: up, negative_button: down }) {
    const buttons = [up, down].map(({ text, value }) => {
      const icon = shape("svg", { viewBox: "0 0 24 24" }, shape("path", { d: THUMB }));
      const made = element("button", { type: "button", ariaLabel: text.text, title: text.text, ariaPressed: "false" }, icon);
      made.onclick = () => {
        for (const other of buttons) other.ariaPressed = String(other === made);
        press({ action_id, value });
      };
      return made;
    });
    return element("span", {}, ...buttons);
  }

  return all(blocks);
}

function unknown({ type }) {
  return element("p", { className: "small" }, `This page cannot show a block of the kind “${type}”.`);
}

// The bot uses no mrkdwn but code fences.
function mrkdwn({ text }) {
  const parts = text.split("```").map((part) => unescapeText(part).replace(/^\n|\n$/g, ""));
  return element("div", {}, ...parts.map((part, index) => part && (index % 2 ? element("pre", { tabIndex: 0 }, part) : element("p", {}, part))));
}

export function image({ image_url: src, alt_text: alt }) {
  return /^(data:image\/png;|\/file\/)/.test(src) ? element("img", { src, alt }) : element("p", { className: "small" }, alt);
}

function input({ block_id: name, label, optional, element: { multiline, initial_value: value = "", max_length: maxLength, placeholder } }) {
  const field = element(multiline ? "textarea" : "input", { name, value, maxLength, placeholder: placeholder.text, required: !optional });
  if (multiline) field.rows = Math.min(Math.max(value.split("\n").length, 4), 18);
  if (name.startsWith("sql")) Object.assign(field, { spellcheck: false, wrap: "off" });
  return element("label", {}, label.text, field, element("span", { className: "fault", role: "alert" }));
}
