// Polls the job and fills in the page.

import { chart } from "./chart.js";
import { $, clock, count, duration, empty, fill, html, metricNames, name, short, whole } from "./format.js";
import { inputs, outcomes, records, thresholds } from "./tables.js";

const sum = (object) => Object.values(object ?? {}).reduce((a, b) => a + b, 0);
const timesOf = (points) => points.map((p) => Date.parse(p.time));


// A kernel keeps its colour in every chart and span, until all colours are needed by others.
const slots = new Map(), colors = 8;
const color = (kernel) => (slots.has(kernel) ? `var(--c${slots.get(kernel)})` : "var(--rest)");

function assignColors(bands) {
  for (const kernel of bands.filter((k) => !slots.has(k))) {
    const gone = slots.size < colors ? undefined : [...slots.keys()].find((k) => !bands.includes(k));
    slots.set(kernel, slots.get(gone) ?? slots.size);
    slots.delete(gone);
  }
}

function showVerdict({ state, tone, doing, stale }, troubles) {
  Object.assign($("state"), { textContent: state, className: `pill ${tone}` });
  const notices = troubles.map(({ kind, grave, text }) => html("p", { class: `notice ${grave ? "bad" : "warn"}`, "data-kind": kind }, text));
  fill($("notices"), ...(notices.length ? notices : [html("p", { class: "notice good" }, doing)]));
  document.body.classList.toggle("stale", stale);
}

function header({ name, model, verdict, troubles }) {
  document.title = `${name} · etastream`;
  fill($("name"), name);
  const quantile = model?.quantile ? `the ${model.quantile} quantile of ` : "";
  fill($("about"), model ? `predicts ${quantile}${model.labels.join(", ")} · ${model.loss} loss · λ ${short(model.lambda)}` : "no model yet");
  showVerdict(verdict, troubles);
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
  const present = (value, note) => (s.verdict.stale ? ["–", "not known now"] : [short(value), note]);
  const rival = s.learner ? `learner: ${short(s.learner[metric])}` : baseline == null ? "" : `constant: ${short(baseline)}`;
  fill($("tiles"),
    tile("Rows", short(s.rows), `${whole(s.rows)} in all`),
    tile("Throughput", ...present(rates(s.progress.slice(-6), Infinity).at(-1), "rows a second")),
    tile("Lag", ...present(sum(s.lag), `messages, ${count(Object.keys(s.lag ?? {}).length, "partition")}`)),
    tile("Live model", model ? `v${model.version}` : "–", model?.created ? `${duration(Date.parse(s.now) - Date.parse(model.created))} old` : ""),
    tile(`Recent ${metricNames[metric] ?? "error"}`, short(s.live?.[metric] ?? model?.recent_metrics?.[metric]), rival),
    tile("Rejected rows", short(sum(s.rejectedRows)), `and ${count(s.rejectedMessages, "message")}`),
  );
}

function bars({ weights }) {
  const active = weights.filter((w) => w.eta > 0);
  fill($("active"), weights.length ? `${whole(active.length)} of ${whole(weights.length)} active` : "");
  const all = weights.map(({ kernel, eta }) => html("div", { class: "bar" },
    name(kernel),
    eta > 0 ? html("i", { style: { color: color(kernel), width: `${(100 * eta) / active[0].eta}%` } }) : html("span"),
    eta > 0 ? html("span", {}, eta < 0.0005 ? "<0.001" : eta.toFixed(3)) : html("small", {}, "0"),
  ));
  fill($("bars"), ...(all.length ? all : [empty("No model yet")]));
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
  const errors = [["model", "live model", "--ink"], ["learner", "learner", "--good"], ["uniform", "uniform η", "--warn"], ["constant", "constant", "--rest"]]
    .map(([who, name, color]) => ({ name, color: `var(${color})`, values: s.models.map((m) => m.errors[who]) }));
  fill($("metric"), s.metric && `recent ${metricNames[s.metric] ?? s.metric}, of predictions made before the label was learned`);
  chart($("error"), { ...common, series: errors.filter((line) => line.values.some((v) => v != null)), nothing: "Nothing scored yet" });
}

function progressCharts({ progress, verdict, observed }, span) {
  if (verdict.stale) span = { ...span, end: Date.parse(observed) };
  const times = timesOf(progress), nothing = "Nothing measured yet";
  const rate = { name: "rows a second", color: "var(--soft)", values: rates(progress, span.to - span.from) };
  chart($("rate"), { ...span, nothing, times: times.slice(0, -1), series: [rate] });
  const lag = { name: "messages", color: "var(--soft)", values: progress.map((p) => p.lag) };
  chart($("lag"), { ...span, nothing, times, integers: true, series: [lag] });
}

let latest;

function draw() {
  const span = { from: Date.parse(latest.from), to: Date.parse(latest.now) };
  assignColors(latest.bands);
  for (const part of [tiles, inputs, outcomes, thresholds, bars, modelCharts, progressCharts, records]) part(latest, span);
}

// showUnreachable leaves the last troubles in view, since one of them may say why.
function showUnreachable(error) {
  const last = latest?.troubles ?? [], hasStopped = last.some((t) => t.kind === "stopped");
  const when = latest ? ` All else here is from ${clock(latest.now)} UTC.` : "";
  const text = (hasStopped ? "It has not come back yet." : `The job does not answer (${error.message}): check that it runs.`) + when;
  const gone = { kind: "unreachable", grave: true, text };
  const verdict = { state: hasStopped ? "stopped" : "unreachable", tone: "bad", stale: true };
  showVerdict(verdict, hasStopped ? [...last, gone] : [gone, ...last]);
  if (latest) tiles(Object.assign(latest, { verdict }));
}

async function refresh() {
  const first = !latest;
  try {
    const response = await fetch(`status.json?last=${$("last").value}`, { signal: AbortSignal.timeout(5e3) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    latest = await response.json();
  } catch (error) {
    showUnreachable(error);
    return;
  }
  for (const list of ["weights", "bands", "models", "progress", "events", "versions", "troubles"]) latest[list] ??= [];
  header(latest);
  if (!document.hidden || first) draw();
}

// poll goes on in a hidden tab, which would otherwise miss why the job has stopped.
async function poll() {
  try {
    await refresh();
  } finally {
    setTimeout(poll, 1000);
  }
}

// The span is kept in the address, so that it outlasts a reload and can be shared.
const chosen = location.hash.slice(1) || localStorage.getItem("last");
if ([...$("last").options].some((option) => option.value === chosen)) $("last").value = chosen;
$("last").onchange = () => {
  history.replaceState(null, "", `#${$("last").value}`);
  localStorage.setItem("last", $("last").value);
  refresh();
};
window.onresize = document.onvisibilitychange = () => latest && draw();
poll();
