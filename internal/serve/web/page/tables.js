// The page's tables.

import { $, clock, count, empty, fill, html, metricNames, name, percent, short, whole } from "./format.js";

const happenings = {
  drift: "Drift detected", basis: "Basis changed", gate: "Held by the gate",
  retrain: "Retraining began", rollback: "Rolled back", resume: "Publishing resumed", lost: "Offsets lost",
};

function table(id, nothing, headings, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  fill($(id), rows.length ? html("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells))) : empty(nothing));
}

export function records(s) {
  const when = (time) => {
    const age = Date.parse(s.now) - Date.parse(time);
    return html("time", { datetime: time, title: time }, clock(time, age > 86400e3 ? age : 0));
  };
  table("versions", "None", ["Version", "Created, UTC", "Rows", metricNames[s.metric] ?? ""], s.versions.toReversed().map((v) => [
    html("span", {}, `v${v.version} `, html("small", {}, v.rollback_of ? `= v${v.rollback_of} ` : ""),
      html("small", { class: "good" }, v.version === s.model?.version ? "live" : "")),
    when(v.created), whole(v.rows), short(v.recent_metrics?.[s.metric]),
  ]));
  fill($("counts"), [count(s.drifts, "drift"), count(s.bases, "basis change"), count(s.gateHolds, "gate hold")].join(" · "));
  table("events", "None", ["Event", "Time, UTC", "At row"],
    s.events.toReversed().map((e) => [happenings[e.kind] ?? e.kind, when(e.time), whole(e.rows)]));
  const rejects = [
    ...Object.entries(s.rejectedRows ?? {}).map(([reason, n]) => [`Rows: ${reason}`, n]),
    ["Whole messages", s.rejectedMessages], ["Offsets lost to retention", s.lostOffsets], ["Deletes, skipped", s.skipped],
  ];
  table("rejects", "Nothing rejected", ["What", "Count"], rejects.filter(([, n]) => n > 0).map(([what, n]) => [what, whole(n)]));
}

export function inputs({ model, columns, missing }) {
  const rises = model?.importance ?? {}, kinds = model?.columns ?? {}, most = Math.max(1e-300, ...Object.values(rises));
  const changes = { new: "new", missing: "gone missing", type: "changed its type", unknown: "never seen" };
  const own = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);
  const lacking = (column) => own(missing, column) ?? own(kinds, column)?.missing;
  const names = Object.keys({ ...rises, ...kinds, ...missing, ...columns }).sort((a, b) => (own(rises, b) ?? 0) - (own(rises, a) ?? 0));
  table("columns", "Not measured yet", ["Column", "Importance", "Missing"], names.map((column) => [
    html("span", {}, name(column), " ", html("small", {}, own(kinds, column)?.kind ?? ""), " ", html("small", { class: "warn" }, changes[own(columns, column)] ?? "")),
    html("span", { class: "rise" }, html("i", { style: { width: percent(Math.max(0, own(rises, column) ?? 0) / most) } }), html("span", {}, short(own(rises, column)))),
    lacking(column) == null ? "–" : percent(lacking(column)),
  ]));
}

export function thresholds({ model }) {
  $("flagging").hidden = !model?.thresholds;
  const fine = (share) => `${short(100 * share)}%`;
  const rows = (model?.thresholds ?? []).map((t) => [`${t.threshold}`, fine(t.precision), fine(t.recall), fine(t.flagged)]);
  table("thresholds", "", ["From", "Precision", "Recall", "Flagged"], rows);
}

export function outcomes({ join, wait, delays, labelLag }) {
  $("joining").hidden = !join;
  if (!join) return;
  const at = (seconds) => (seconds ? `${new Date(1000 * seconds).toISOString().slice(0, 19).replace("T", " ")} UTC` : "–");
  const facts = [
    ["Events wait", wait], ["Labels take", delays], ["Label topic's lag", count(labelLag, "message")],
    ["Events are at", at(join.clock)], ["Labels are at", at(join.label_clock)],
  ];
  fill($("timing"), ...facts.flatMap(([what, text]) => [html("dt", {}, what), html("dd", {}, text)]));
  table("join", "", ["What", "Count"], [
    ["Events waiting", join.waiting], ["Events matched", join.matched], ["Events given the default", join.defaulted],
    ["Events dropped without a label", join.expired], ["… of which the default was withheld", join.withheld], ["Events voided", join.voided],
    ["Labels pending", join.pending], ["Labels after the wait", join.late],
    ["Labels without an event", join.unmatched - join.late - (join.negative ?? 0)], ["Labels before their event", join.negative],
    ["Labels recovered", join.recovered], ["Labels corrected", join.corrected],
    ["Duplicates", join.duplicate], ["Mistimed events and labels", join.mistimed],
    ["Keys in the history", join.keys], ["Keys evicted", join.evicted],
  ].filter(([, n]) => n != null).map(([what, n]) => [what, whole(n)]));
}
