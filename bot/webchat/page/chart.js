// Bar and line charts. Each is drawn at the width that it has, so its text keeps its size on a phone.

import { element, shape } from "/dom.js";

// Sizes in pixels.
const HEIGHT = 200;
const TOP = 18;
const BOTTOM = 22;
const GAP = 8;
const BAR = 18;
const MAX_COLUMN = 72;
const TICK = 4;
const VALUE_INTERVALS = 4;
const ruler = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { font: "12px system-ui, sans-serif" });

export function chart({ title, chart: { type, series: given, axis_config: axes = {} } }) {
  const labels = axes.categories ?? given[0].data.map(({ label }) => label);
  const series = given.map(({ name, data }) => ({ name, values: labels.map((label) => data.find((point) => point.label === label)?.value) }));
  const plot = element("div", { className: "plot", tabIndex: 0, role: "img", ariaLabel: `${type === "line" ? "Line" : "Bar"} chart: ${title}` });
  const readout = element("p", { className: "small readout", ariaLive: "polite" });
  const keys = series.map(({ name }, index) => element("span", { className: `key series-${index}` }, name));
  let current = -1;
  let drawnWidth = 0;

  function point(index) {
    current = index;
    plot.querySelectorAll(".band").forEach((band, at) => band.classList.toggle("current", at === index));
    const figures = series.map(({ name, values }) => `${series.length > 1 ? `${name} ` : ""}${formatValue(values[index])}`);
    readout.textContent = index < 0 ? "" : `${labels[index]}: ${figures.join(" · ")}`;
  }

  plot.onpointerover = ({ target }) => point([...plot.querySelectorAll(".band")].indexOf(target));
  plot.onpointerleave = ({ pointerType }) => pointerType === "mouse" && point(-1);
  plot.onfocus = () => point(Math.max(current, 0));
  plot.onblur = () => point(-1);
  plot.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    point(Math.max(0, Math.min(current + step, labels.length - 1)));
  };
  new ResizeObserver(() => {
    const width = plot.clientWidth;
    if (!width || width === drawnWidth) return;
    drawnWidth = width;
    requestAnimationFrame(() => plot.replaceChildren(draw(type, labels, series, width)));
  }).observe(plot);

  const unit = axes.y_label && element("span", { className: "small" }, ` (${axes.y_label})`);
  const legend = series.length > 1 && element("div", { className: "small legend" }, ...keys);
  return element("figure", {}, element("figcaption", {}, element("strong", {}, title), unit), legend, plot, readout);
}

// Bars stand upright where every label fits under its own, and lie down otherwise.
function draw(type, labels, series, width) {
  const values = series.flatMap((one) => one.values).filter(Number.isFinite);
  const ticks = chooseTicks(Math.min(0, ...values), Math.max(0, ...values));
  const left = measure(ticks.map(formatTick)) + GAP;
  const fitsUpright = (width - left) / labels.length >= measure(labels) + GAP;
  return type === "line" || fitsUpright ? drawUpright(type, labels, series, width, ticks, left) : drawRows(labels, series, width, values);
}

function drawUpright(type, labels, series, width, ticks, left) {
  const band = (width - left) / labels.length;
  const x = (index) => left + (index + 0.5) * band;
  const y = (value) => TOP + ((ticks.at(-1) - value) / (ticks.at(-1) - ticks[0])) * (HEIGHT - TOP - BOTTOM);
  const marks = labels.map((_, index) => shape("rect", { class: "band", x: x(index) - band / 2, y: 0, width: band, height: HEIGHT - BOTTOM }));
  for (const tick of ticks) {
    marks.push(shape("line", { class: tick ? "grid" : "zero", x1: left, x2: width, y1: y(tick), y2: y(tick) }));
    marks.push(text(formatTick(tick), left - GAP, y(tick), "end"));
  }

  // The labels count back from the end, so that the latest period always has one.
  const widths = labels.map((label) => measure([label]));
  const centre = (index) => Math.min(x(index), width - widths[index] / 2);
  const isClear = (index, stride) => index < stride || centre(index) - centre(index - stride) >= (widths[index] + widths[index - stride]) / 2 + GAP;
  const pick = (stride) => [...labels.keys()].filter((index) => (labels.length - 1 - index) % stride === 0);
  let stride = 1;
  while (!pick(stride).every((index) => isClear(index, stride))) stride++;
  for (const index of pick(stride).filter((at) => x(at) >= widths[at] / 2)) {
    marks.push(text(labels[index], centre(index), HEIGHT - GAP, "middle"));
    if (type === "line") marks.push(shape("line", { class: "zero", x1: x(index), x2: x(index), y1: HEIGHT - BOTTOM, y2: HEIGHT - BOTTOM + TICK }));
  }

  const column = Math.min((band * 0.75) / series.length, MAX_COLUMN);
  const groups = series.map(({ values }, number) => {
    const points = values.flatMap((value, index) => (Number.isFinite(value) ? [{ value, index }] : []));
    const group = shape("g", { class: `series-${number}` });
    if (type === "line") group.append(shape("polyline", { points: points.map(({ value, index }) => `${x(index)},${y(value)}`).join(" ") }));
    for (const { value, index } of points) {
      if (type === "line") {
        group.append(shape("circle", { cx: x(index), cy: y(value), r: 3 }));
        continue;
      }
      const start = x(index) + (number - series.length / 2) * column;
      const top = y(Math.max(value, 0));
      group.append(shape("rect", { x: start + 1, y: top, width: Math.max(column - 2, 1), height: Math.abs(y(value) - y(0)) }));
    }
    return group;
  });
  return shape("svg", { width, height: HEIGHT }, ...marks, ...groups.reverse());
}

// Each label stands beside its bars or, if that leaves them too little room, above them.
function drawRows(labels, series, width, values) {
  const right = width - measure(values.map(formatValue)) - GAP;
  const isBeside = right - measure(labels) - GAP > width / 3;
  const left = isBeside ? measure(labels) + GAP : 0;
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const x = (value) => left + ((value - low) / (high - low || 1)) * (right - left);
  const above = isBeside ? 0 : BAR;
  const row = above + series.length * BAR + GAP;
  const marks = labels.flatMap((label, index) => {
    const top = index * row + GAP / 2;
    const name = isBeside ? text(label, left - GAP, top + (series.length * BAR) / 2, "end") : text(label, 0, top + BAR / 2, "start");
    const bars = series.map(({ values: { [index]: value } }, number) => {
      const y = top + above + number * BAR;
      const length = value ?? 0;
      const bar = shape("rect", { x: x(Math.min(length, 0)), y: y + 1, width: Math.abs(x(length) - x(0)), height: BAR - 2 });
      return shape("g", { class: `series-${number}` }, bar, text(formatValue(value), x(Math.max(length, 0)) + GAP / 2, y + BAR / 2, "start"));
    });
    return [shape("rect", { class: "band", x: 0, y: index * row, width, height: row }), name, ...bars];
  });
  const height = labels.length * row;
  if (isBeside) marks.push(shape("line", { class: "zero", x1: x(0), x2: x(0), y1: 0, y2: height }));
  return shape("svg", { width, height }, ...marks);
}

function text(content, x, y, anchor) {
  return shape("text", { x, y, "text-anchor": anchor }, content);
}

// Returns the width of the longest text.
function measure(texts) {
  return Math.ceil(Math.max(...texts.map((one) => ruler.measureText(one).width)));
}

function chooseTicks(low, high) {
  const rough = (high - low || VALUE_INTERVALS) / VALUE_INTERVALS;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, index) => (first + index) * step);
}

function formatTick(value) {
  return value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

function formatValue(value) {
  if (!Number.isFinite(value)) return "no value";
  const digits = Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2, trailingZeroDisplay: "stripIfInteger" };
  return value.toLocaleString("en-US", digits);
}
