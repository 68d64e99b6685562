// Tables. A wide one scrolls sideways, with its first column kept in view.

import { element } from "/dom.js";

const DEFAULT_PAGE_SIZE = 5;
const MAX_UNBROKEN_LENGTH = 24;
const collator = new Intl.Collator(undefined, { numeric: true });

export function plainTable({ rows: [headings, ...rows], column_settings: settings }) {
  const aligns = settings.map(({ align }) => align);
  const head = headings.map(({ text }, column) => element("th", { className: aligns[column], scope: "col" }, text));
  return frame("Result", head, element("tbody", {}, ...rows.map((row) => line(row, aligns))));
}

export function dataTable({ caption, page_size: pageSize = DEFAULT_PAGE_SIZE, rows: [headings, ...rows] }) {
  const isNumeric = headings.map((_, column) => rows.some((row) => isNumber(row[column])));
  // Numbers in the first of several columns are periods or names.
  const aligns = isNumeric.map((numeric, column) => (numeric && (column || headings.length === 1) ? "right" : "left"));
  const lastPage = Math.ceil(rows.length / pageSize) - 1;
  let sorted = rows;
  let page = 0;

  const head = headings.map(({ text }, column) => {
    const sorter = element("button", { type: "button", title: "Sort", onclick: () => sortBy(column) }, text);
    return element("th", { className: aligns[column], scope: "col" }, sorter);
  });
  const body = element("tbody");
  const extent = element("span", { ariaLive: "polite" });
  const previous = element("button", { type: "button", ariaLabel: "Previous page", onclick: () => show(page - 1) }, "‹");
  const next = element("button", { type: "button", ariaLabel: "Next page", onclick: () => show(page + 1) }, "›");

  // Each press goes on from ascending to descending to the answer's own order.
  function sortBy(column) {
    const order = { ascending: "descending", descending: null }[head[column].ariaSort];
    for (const heading of head) heading.ariaSort = null;
    head[column].ariaSort = order === undefined ? "ascending" : order;
    const sign = order === "descending" ? -1 : 1;
    sorted = order === null ? rows : rows.toSorted((a, b) => compare(a[column], b[column], sign));
    show(0);
  }

  function show(wanted) {
    page = Math.max(0, Math.min(wanted, lastPage));
    const start = page * pageSize;
    const shown = sorted.slice(start, start + pageSize);
    body.replaceChildren(...shown.map((row) => line(row, aligns)));
    extent.textContent = `${start + 1}–${start + shown.length} of ${rows.length}`;
    previous.ariaDisabled = String(page === 0);
    next.ariaDisabled = String(page === lastPage);
  }

  show(0);
  return frame(caption, head, body, lastPage > 0 && element("span", { className: "pager" }, previous, extent, next));
}

function isNumber(cell) {
  return cell.type === "raw_number";
}

// In a column of numbers, a cell without one comes last in either direction.
function compare(a, b, sign) {
  if (isNumber(a) !== isNumber(b)) return isNumber(a) ? -1 : 1;
  return sign * (isNumber(a) ? a.value - b.value : collator.compare(a.text, b.text));
}

function line(cells, aligns) {
  const cell = ({ text }, column) => element("td", { className: `${aligns[column]} ${text.length > MAX_UNBROKEN_LENGTH ? "long" : ""}` }, text);
  return element("tr", {}, ...cells.map(cell));
}

function frame(caption, head, body, pager) {
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...head)), body);
  const scroller = element("div", { className: "scrolls", tabIndex: 0, role: "region", ariaLabel: caption }, table);
  const hint = element("span", { hidden: true }, `Scroll for all ${head.length} columns →`);
  const watcher = new ResizeObserver(() => (hint.hidden = scroller.scrollWidth <= scroller.clientWidth + 1));
  watcher.observe(scroller);
  watcher.observe(table);
  return element("div", { className: "table" }, scroller, element("div", { className: "small table-foot" }, pager, hint));
}
