// An overflow menu.

import { element } from "/dom.js";

const GAP = 4;

export function menu(options, choose) {
  const items = options.map((option) => {
    const onclick = () => {
      close();
      choose(option);
    };
    return element("button", { type: "button", role: "menuitem", tabIndex: -1, onclick }, option.text.text);
  });
  const list = element("div", { role: "menu", popover: "auto" }, ...items);
  const opener = element("button", { type: "button", ariaLabel: "More actions", title: "More actions", ariaHasPopup: "menu" }, "⋯");
  opener.popoverTargetElement = list;
  opener.onclick = (event) => {
    event.preventDefault();
    if (list.matches(":popover-open")) return close();
    list.showPopover();
    const { left, top, bottom } = opener.getBoundingClientRect();
    const fitsBelow = bottom + GAP + list.offsetHeight < innerHeight;
    list.style.left = `${Math.min(left, innerWidth - list.offsetWidth - GAP)}px`;
    list.style.top = `${fitsBelow ? bottom + GAP : top - GAP - list.offsetHeight}px`;
    items[0].focus();
  };
  list.onkeydown = (event) => {
    const at = items.indexOf(document.activeElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (event.key === "Tab" || event.key === "Escape") close();
    if (next === undefined) return;
    event.preventDefault();
    items.at(next % items.length).focus();
  };

  function close() {
    list.hidePopover();
    opener.focus();
  }

  return element("span", { className: "menu" }, opener, list);
}
