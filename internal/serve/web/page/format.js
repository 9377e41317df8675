// Making elements and spelling numbers. Strings only ever become text nodes.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // The content security policy forbids style attributes, but not the style object.
    if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const $ = (id) => document.getElementById(id);

export const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

// fill gives an element new children by changing only what differs, so that a selection outlasts a refresh.
// Text stands still while it is selected, unless its element now stands for something else.
export function fill(element, ...children) {
  patchChildren(element, html("div", {}, ...children));
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((child, i) => (old.childNodes[i] ? patch(old.childNodes[i], child) : old.append(child)));
}

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE && fresh.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data && !isSelected(old)) old.data = fresh.data;
  } else if (old.cloneNode().isEqualNode(fresh.cloneNode())) {
    patchChildren(old, fresh);
  } else {
    old.replaceWith(fresh);
  }
}

export const empty = (text) => html("p", { class: "empty" }, text);

export const name = (text) => html("span", { class: "name", title: text }, text);

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function short(v) {
  if (v == null) return "–";
  return v !== 0 && (Math.abs(v) < 1e-3 || Math.abs(v) >= 1e15) ? v.toExponential(1) : compact.format(v);
}

export const whole = (n) => n.toLocaleString("en");

export const count = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export function duration(ms) {
  const seconds = Math.max(0, ms / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

// clock spells a time in UTC, like the job's own sentences, as precisely as a chart of the given span needs.
export function clock(time, span = 0) {
  const date = new Date(time), spell = (parts) => date.toLocaleDateString("en", { ...parts, timeZone: "UTC" });
  if (span > 4 * 86400e3) return spell({ month: "short", day: "numeric" });
  const day = span > 86400e3 ? `${spell({ weekday: "short" })} ` : "";
  return day + date.toISOString().slice(11, span > 600e3 ? 16 : 19);
}

export const metricNames = { pinball_loss: "pinball loss", poisson_deviance: "Poisson deviance", rmse: "RMSE", mae: "MAE", error: "error rate", log_loss: "log loss" };
