// Block Kit as elements. All text goes in as text nodes, so none of it is ever markup.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// `press` is called with a button's Block Kit element.
export function render(blocks, press) {
  const all = (nodes) => nodes.map((node) => kinds[node.type](node));
  const kinds = {
    header: ({ text }) => element("h2", {}, text.text),
    divider: () => element("hr"),
    section: ({ text, accessory }) => element("div", { className: "row" }, ...all([text]), accessory && button(accessory, text.text)),
    context: ({ elements }) => element("p", { className: "small" }, ...all(elements)),
    actions: ({ elements }) => element("div", { className: "actions" }, ...elements.map((node) => button(node))),
    plain_text: ({ text }) => element("span", {}, text),
    rich_text: ({ elements }) => element("div", {}, ...all(elements)),
    rich_text_section: ({ elements }) => element("p", {}, ...all(elements)),
    rich_text_list: ({ elements }) => element("ul", {}, ...all(elements).map((item) => element("li", {}, item))),
    rich_text_preformatted: ({ elements }) => element("pre", { tabIndex: 0 }, ...all(elements)),
    text: ({ text, style = {} }) => element(style.code ? "code" : style.bold ? "strong" : "span", {}, text),
    table,
    input,
  };

  function button(node, about) {
    const made = element("button", { type: "button", onclick: () => press(node) }, node.text.text);
    if (about) made.ariaLabel = `${node.text.text}: ${about}`;
    return made;
  }

  return all(blocks);
}

function table({ rows: [headings, ...rows], column_settings: settings }) {
  const line = (tag, cells) => element("tr", {}, ...cells.map(({ text }, index) => element(tag, { className: settings[index].align }, text)));
  const whole = element("table", {}, element("thead", {}, line("th", headings)), element("tbody", {}, ...rows.map((row) => line("td", row))));
  return element("div", { className: "scrolls", tabIndex: 0, role: "region", ariaLabel: "Result" }, whole);
}

function input({ block_id: name, label, optional, element: { multiline, initial_value: value = "", max_length: maxLength, placeholder } }) {
  const field = element(multiline ? "textarea" : "input", { name, value, maxLength, placeholder: placeholder.text, required: !optional });
  if (multiline) field.rows = Math.min(Math.max(value.split("\n").length, 4), 18);
  if (name.startsWith("sql")) Object.assign(field, { spellcheck: false, wrap: "off" });
  return element("label", {}, label.text, field, element("span", { className: "fault", role: "alert" }));
}
