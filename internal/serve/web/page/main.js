// Polls the job and fills in the page.

import { chart } from "./chart.js";
import { clock, count, duration, empty, html, name, short, whole } from "./format.js";

const $ = (id) => document.getElementById(id);
const sum = (object) => Object.values(object ?? {}).reduce((a, b) => a + b, 0);
const timesOf = (points) => points.map((p) => Date.parse(p.time));

const holds = {
  gate: "The gate is holding newer models back: they do worse than the live one on the newest rows.",
  rollback: "A rollback is holding newer models back until “pipeline resume”.",
};
const happenings = {
  drift: "Drift detected", basis: "Basis changed", gate: "Held by the gate",
  rollback: "Rolled back", resume: "Publishing resumed", lost: "Offsets lost",
};
const metricNames = { rmse: "RMSE", mae: "MAE", error: "error rate", log_loss: "log loss" };

// A kernel keeps its colour for as long as it is charted.
const slots = new Map();
const color = (kernel) => (slots.has(kernel) ? `var(--c${slots.get(kernel)})` : "var(--rest)");

function assignColors(bands) {
  for (const kernel of slots.keys()) if (!bands.includes(kernel)) slots.delete(kernel);
  for (const kernel of bands.filter((k) => !slots.has(k))) {
    const taken = [...slots.values()];
    slots.set(kernel, bands.findIndex((_, slot) => !taken.includes(slot)));
  }
}

const changes = { new: "is new", missing: "has gone missing", type: "has changed its type" };

function showState(text, tone, notice = "") {
  Object.assign($("state"), { textContent: text, className: `pill ${tone}` });
  Object.assign($("notice"), { textContent: notice, className: `notice ${tone}`, hidden: !notice });
}

function header({ name, model, problem, held, running, columns }) {
  document.title = `${name} · etastream`;
  $("name").textContent = name;
  $("about").textContent = model
    ? `predicts ${model.labels.join(", ")} · ${model.loss} loss · λ ${short(model.lambda)}` +
      (model.gap == null ? "" : ` · window gap ${short(model.gap)}`)
    : "no model yet";
  const changed = Object.entries(columns ?? {}).map(([column, change]) => `The column ${column} ${changes[change]}.`).join(" ");
  if (problem) showState("unhealthy", "bad", `Unhealthy: ${problem}. ${changed}`.trim());
  else if (held) showState(`held by ${held}`, "warn", holds[held]);
  else if (changed) showState("columns changed", "warn", changed);
  else if (!running) showState("starting", "warn");
  else showState("healthy", "good");
}

// rates returns the rows a second from each point on, over at least a 60th of
// the span, since rows arrive in bursts.
function rates(progress, span) {
  const times = timesOf(progress), last = times.length - 1;
  return progress.slice(0, -1).map((_, i) => {
    let lo = i, hi = i + 1;
    while (times[hi] - times[lo] < span / 60 && (lo > 0 || hi < last)) lo > 0 ? lo-- : hi++;
    return (1000 * (progress[hi].rows - progress[lo].rows)) / (times[hi] - times[lo]);
  });
}

function tiles(s) {
  const { model, metric } = s, baseline = model?.recent_constant_metrics?.[metric];
  const tile = (label, value, note) => html("div", {}, html("dt", {}, label), html("dd", {}, value), html("dd", {}, note));
  $("tiles").replaceChildren(
    tile("Rows", short(s.rows), `${whole(s.rows)} in all`),
    tile("Throughput", short(rates(s.progress.slice(-6), Infinity).at(-1)), "rows a second"),
    tile("Lag", short(sum(s.lag)), `messages, ${count(Object.keys(s.lag ?? {}).length, "partition")}`),
    tile("Live model", model ? `v${model.version}` : "–", model?.created ? `${duration(Date.parse(s.now) - Date.parse(model.created))} old` : ""),
    tile(`Recent ${metricNames[metric] ?? "error"}`, short(model?.recent_metrics?.[metric]), baseline == null ? "" : `constant: ${short(baseline)}`),
    tile("Rejected rows", short(sum(s.rejectedRows)), `and ${count(s.rejectedMessages, "message")}`),
  );
}

function bars({ weights }) {
  const active = weights.filter((w) => w.eta > 0);
  $("active").textContent = weights.length ? `${whole(active.length)} of ${whole(weights.length)} active` : "";
  $("bars").replaceChildren(...weights.map(({ kernel, eta }) => html("div", { class: "bar" },
    name(kernel),
    eta > 0 ? html("i", { style: { color: color(kernel), width: `${(100 * eta) / active[0].eta}%` } }) : html("span"),
    eta > 0 ? html("span", {}, eta < 0.0005 ? "<0.001" : eta.toFixed(3)) : html("small", {}, "0"),
  )));
  if (weights.length === 0) $("bars").append(empty("No model yet"));
}

function modelCharts(s, span) {
  const marks = s.events.map((e) => ({ time: Date.parse(e.time), label: e.kind }));
  const common = { ...span, times: timesOf(s.models), titles: s.models.map((m) => `v${m.version}`), marks, legend: true };
  const shares = [...s.bands, "other kernels"].map((kernel, i) => ({
    name: kernel, color: i < s.bands.length ? color(kernel) : "var(--rest)", values: s.models.map((m) => m.shares[i]),
  }));
  chart($("eta"), {
    ...common, stacked: true, series: shares.filter((band) => band.values.some((v) => v > 1e-6)),
    nothing: s.model ? "No kernel is active" : "No model yet",
  });
  const errors = [["model", "model", "--c0"], ["uniform", "uniform η", "--c1"], ["constant", "constant", "--soft"]]
    .map(([who, name, color]) => ({ name, color: `var(${color})`, values: s.models.map((m) => m.errors[who]) }));
  $("metric").textContent = s.metric && `recent ${metricNames[s.metric] ?? s.metric}, before training`;
  chart($("error"), { ...common, series: errors.filter((line) => line.values.some((v) => v != null)), nothing: "Nothing scored yet" });
}

function progressCharts({ progress }, span) {
  const times = timesOf(progress), nothing = "Nothing measured yet";
  const rate = { name: "rows a second", color: "var(--c2)", values: rates(progress, span.to - span.from) };
  chart($("rate"), { ...span, nothing, times: times.slice(0, -1), series: [rate] });
  const lag = { name: "messages", color: "var(--c4)", values: progress.map((p) => p.lag) };
  chart($("lag"), { ...span, nothing, times, integers: true, series: [lag] });
}

function table(id, nothing, headings, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  $(id).replaceChildren(rows.length ? html("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells))) : empty(nothing));
}

function tables(s) {
  const when = (time) => {
    const age = Date.parse(s.now) - Date.parse(time);
    return html("time", { datetime: time, title: time }, clock(time, age > 86400e3 ? age : 0));
  };
  table("versions", "None", ["Version", "Created", "Rows", metricNames[s.metric] ?? ""], s.versions.toReversed().map((v) => [
    html("span", {}, `v${v.version} `, html("small", {}, v.rollback_of ? `= v${v.rollback_of} ` : ""),
      html("small", { class: "good" }, v.version === s.model?.version ? "live" : "")),
    when(v.created), whole(v.rows), short(v.recent_metrics?.[s.metric]),
  ]));
  $("counts").textContent = [count(s.drifts, "drift"), count(s.bases, "basis change"), count(s.gateHolds, "gate hold")].join(" · ");
  table("events", "None since this process started", ["Event", "Time", "At row"],
    s.events.toReversed().map((e) => [happenings[e.kind] ?? e.kind, when(e.time), whole(e.rows)]));
  const rejects = [
    ...Object.entries(s.rejectedRows ?? {}).map(([reason, n]) => [`Rows: ${reason}`, n]),
    ["Whole messages", s.rejectedMessages], ["Offsets lost to retention", s.lostOffsets], ["Deletes, skipped", s.skipped],
  ];
  table("rejects", "Nothing rejected", ["What", "Count"], rejects.filter(([, n]) => n > 0).map(([what, n]) => [what, whole(n)]));
}

let latest;

function draw() {
  const span = { from: Date.parse(latest.from), to: Date.parse(latest.now) };
  assignColors(latest.bands);
  for (const part of [tiles, bars, modelCharts, progressCharts, tables]) part(latest, span);
}

async function refresh() {
  try {
    const response = await fetch(`status.json?last=${$("last").value}`, { signal: AbortSignal.timeout(10e3) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    latest = await response.json();
  } catch (error) {
    showState("unreachable", "bad", `The job does not answer (${error.message}).${latest ? ` These figures are from ${clock(latest.now)}.` : ""}`);
    return;
  }
  for (const list of ["weights", "bands", "models", "progress", "events", "versions"]) latest[list] ??= [];
  header(latest);
  draw();
}

async function poll() {
  try {
    if (!latest || !document.hidden) await refresh();
  } finally {
    setTimeout(poll, 1000);
  }
}

$("last").onchange = refresh;
window.onresize = () => latest && draw();
poll();
