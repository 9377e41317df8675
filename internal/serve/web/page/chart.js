// A time chart in SVG: lines, or bands stacked up to 1.

import { clock, empty, html, isSelected, name, percent, short, svg } from "./format.js";

const margin = { left: 44, right: 4, top: 26, bottom: 20 };

// chart draws series, each {name, color, values}, over times. A value holds until
// the next time, and may be null. Marks, each {time, label}, become vertical lines.
export function chart(box, options) {
  const { times, series, nothing } = options;
  if (isSelected(box)) return;
  if (times.length === 0 || series.length === 0) {
    box.replaceChildren(empty(nothing));
    return;
  }
  const plot = svg("svg", { role: "img", "aria-label": box.previousElementSibling.textContent });
  box.replaceChildren(plot);
  if (options.legend) box.append(html("div", { class: "legend" }, ...series.map((s) => key(s))));
  const frame = layOut(plot, options);
  plot.append(...axes(frame, options), ...(options.stacked ? bands : lines)(frame, options), ...marks(frame, options));
  follow(box, plot, frame, options);
}

const key = (s, ...more) => html("span", { class: "key" }, html("i", { style: { color: s.color } }), name(s.name), ...more);

function layOut(plot, { from, to, end, series, stacked, integers }) {
  const { width, height } = plot.getBoundingClientRect();
  const peak = Math.max(...series.flatMap((s) => s.values.map((v) => v ?? 0)));
  const step = stacked ? 0.25 : Math.max(roundStep((peak || 1) / 4), integers ? 1 : 0);
  const steps = stacked ? 4 : Math.max(1, Math.ceil(peak / step));
  const left = margin.left, right = width - margin.right, bottom = height - margin.bottom;
  return {
    left, right, bottom, end: end || to,
    levels: Array.from({ length: steps + 1 }, (_, i) => i * step),
    x: (time) => left + (right - left) * Math.max(0, (time - from) / Math.max(1, to - from)),
    y: (value) => bottom - ((bottom - margin.top) * value) / (steps * step),
  };
}

// roundStep rounds up to 1, 2 or 5 times a power of ten.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((m) => m * power >= least) ?? 10);
}

function axes({ left, right, bottom, levels, x, y }, { from, to, stacked }) {
  const nodes = levels.flatMap((level) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(level), y2: y(level) }),
    svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, (stacked ? percent : short)(level)),
  ]);
  const least = (to - from) / Math.max(1, (right - left) / 56), day = 86400e3;
  const seconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const step = seconds.map((s) => s * 1000).find((ms) => ms >= least) ?? Math.ceil(least / day) * day;
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    if (x(time) < right - 20) nodes.push(svg("text", { x: x(time), y: bottom + 16, "text-anchor": "middle" }, clock(time, to - from)));
  }
  return nodes;
}

// corners returns the points of a staircase that ends where the figures do.
function corners({ x, y, end }, times, values) {
  return values.flatMap((v, i) => (v == null ? [] : [[x(times[i]), y(v)], [i + 1 < times.length ? x(times[i + 1]) : x(end), y(v)]]));
}

function bands(frame, { times, series }) {
  let floor = times.map(() => 0);
  return series.map((s) => {
    const ceiling = floor.map((below, i) => below + s.values[i]);
    const points = [...corners(frame, times, ceiling), ...corners(frame, times, floor).reverse()];
    floor = ceiling;
    return svg("polygon", { class: "band", points: points.join(" "), style: { color: s.color } });
  });
}

function lines(frame, { times, series }) {
  return series.toReversed().flatMap((s) => {
    const points = corners(frame, times, s.values), style = { color: s.color };
    const line = svg("polyline", { class: "stroke", points: points.join(" "), style });
    if (series.length > 1 || points.length === 0) return [line];
    const outline = [[points[0][0], frame.bottom], ...points, [points.at(-1)[0], frame.bottom]];
    return [svg("polygon", { class: "shade", points: outline.join(" "), style }), line];
  });
}

// marks labels drifts in a row of their own, so that no other event crowds them out.
function marks({ x, right, bottom }, { from, marks = [] }) {
  const free = [0, 0]; // where each row's last label ended
  return marks.filter((m) => m.time >= from).flatMap(({ time, label }) => {
    const at = x(time), half = 3.5 * label.length, middle = Math.min(at, right - half), row = label === "drift" ? 0 : 1;
    const line = svg("line", { class: "mark", x1: at, x2: at, y1: margin.top - 3, y2: bottom }, svg("title", {}, label));
    if (middle - half < free[row]) return [line];
    free[row] = middle + half;
    return [line, svg("text", { x: middle, y: 9 + 11 * row, "text-anchor": "middle" }, label)];
  });
}

// follow shows the values under the pointer, or at a tap until the next.
function follow(box, plot, { x, left, right, bottom }, { times, series, stacked, titles }) {
  const cursor = svg("line", { class: "cursor", y1: margin.top, y2: bottom });
  const tip = html("div", { class: "tip" });
  const hide = () => [cursor, tip].forEach((node) => node.remove());
  const show = () => {
    const at = box.pointerX, i = times.findLastIndex((time) => x(time) <= at);
    if (i < 0 || at < left || at > right) return hide();
    cursor.setAttribute("transform", `translate(${at})`);
    const rows = series.map((s) => key(s, html("b", {}, (stacked ? percent : short)(s.values[i]))));
    tip.replaceChildren(html("small", {}, clock(times[i]), " UTC", titles ? ` · ${titles[i]}` : ""), ...(stacked ? rows.reverse() : rows));
    plot.append(cursor);
    box.append(tip);
    tip.style.left = `${Math.max(0, at > right / 2 ? at - 12 - tip.offsetWidth : Math.min(at + 12, right - tip.offsetWidth))}px`;
  };
  // The position is kept on the box, which outlives each drawing.
  const point = (event) => {
    box.pointerX = event.clientX - plot.getBoundingClientRect().left;
    show();
  };
  box.closeTip = () => {
    box.pointerX = undefined;
    hide();
  };
  box.onpointerdown = (event) => (event.pointerType !== "mouse" && tip.isConnected ? box.closeTip() : point(event));
  box.onpointermove = (event) => {
    if (event.pointerType === "mouse" || tip.isConnected) point(event);
  };
  box.onpointerleave = (event) => {
    if (event.pointerType === "mouse") box.closeTip();
  };
  show();
}

function closeTips(except) {
  for (const box of document.querySelectorAll(".chart")) {
    if (!box.contains(except)) box.closeTip?.();
  }
}

addEventListener("pointerdown", (event) => closeTips(event.target));
addEventListener("keydown", (event) => event.key === "Escape" && closeTips(null));
