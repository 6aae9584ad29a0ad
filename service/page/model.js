// One model in detail.

import { chart } from "./chart.js";
import { badge, byId, describe, element, fill } from "./dom.js";
import { count, time, took } from "./units.js";

const EVENTS_LISTED = 20;

/** `events` are its rows of the event log, the newest first, and `plan` is what `explain` says of it. */
export function showModel({ name, file, sql }, events, { error, sources, files_waiting, records_waiting }, plan) {
  const source = (one) => [one.name, count(one.version), count(one.latest_version), one.problem ?? one.warning];
  const tally = (one) => [one.name, one.action, count(one.passed_rows), count(one.failed_rows)];
  const event = (one) => [
    time(one.timestamp),
    badge(one.status),
    one.strategy,
    rows(one),
    took(one.seconds),
    one.expectations?.length ? count(one.expectations.reduce((sum, { failed_rows }) => sum + failed_rows, 0)) : "",
    one.reason,
  ];
  const tallies = events.find(({ expectations }) => expectations?.length)?.expectations ?? [];
  const listed = events.slice(0, EVENTS_LISTED).map(event);
  byId("model").replaceChildren(
    element("h2", {}, name),
    element("div", { className: "error", hidden: !error }, error && describe(error)),
    element("p", { hidden: !files_waiting }, `New files that wait to be taken: ${count(files_waiting)}`),
    element("p", { hidden: !records_waiting }, `New records that wait in Kafka: ${count(records_waiting)}`),
    ...saving(events, plan.recompute_seconds),
    ...charts(events.filter(({ status }) => status === "refreshed").reverse()),
    ...section("profile", "Where its last refresh spent its time", ["Part", "Took", "", "Rows"], profile(plan.stages)),
    ...section("sources", "Sources", ["Table", "Version read", "Latest", ""], sources.map(source)),
    ...section("tallies", "Expectations, as last checked", ["Name", "Action", "Passed", "Failed"], tallies.map(tally)),
    ...section("history", "History", ["Time", "Result", "Strategy", "Rows", "Took", "Violations", "Why"], listed),
    element("h3", {}, file),
    element("pre", {}, sql),
  );
}

const rows = ({ rows_inserted, rows_deleted }) => `+${count(rows_inserted)} −${count(rows_deleted)}`;

const section = (id, title, headings, lines) =>
  lines.length ? [element("h3", {}, title), fill(element("table", { id }), headings, lines)] : [];

function saving(events, recompute) {
  const times = events.filter(({ strategy }) => strategy === "incremental").map(({ seconds }) => seconds);
  if (!times.length || recompute == null) return [];
  const spent = times.reduce((sum, seconds) => sum + seconds, 0);
  const saved = times.length * recompute - spent;
  const verdict = saved > 0 ? `About ${took(saved)} saved.` : "Nothing saved.";
  const refreshes = `${count(times.length)} incremental ${times.length === 1 ? "refresh" : "refreshes"}`;
  const detail = ` ${refreshes} took ${took(spent)}, and one recompute is estimated at ${took(recompute)}.`;
  return [element("p", { id: "saving" }, element("strong", {}, verdict), detail)];
}

function charts(events) {
  const title = (one) => `${time(one.timestamp)}: ${one.strategy}, ${took(one.seconds)}, ${rows(one)}`;
  const bars = (parts) => events.map((one) => ({ title: title(one), parts: parts(one) }));
  const times = bars((one) => [[one.strategy, one.seconds]]);
  const changes = bars((one) => [["inserted", one.rows_inserted], ["deleted", one.rows_deleted]]);
  if (!events.length) return [];
  const both = [chart("Time of each refresh", times, took), chart("Rows inserted and deleted", changes, count)];
  return [element("div", { className: "pair" }, ...both)];
}

/** A line for each stage, and under it one for each of its scans, the slowest first. */
function profile(stages = []) {
  const timed = stages.filter(({ last_refresh }) => last_refresh);
  const max = timed.reduce((sum, { last_refresh }) => sum + last_refresh.seconds, 0) || 1;
  const line = (name, value, detail) => [name, took(value), element("meter", { max, value }), detail];
  const scan = ({ of, seconds, rows_scanned, rows_looked_up }) => {
    const read = `${count(rows_scanned)} scanned${rows_looked_up ? `, ${count(rows_looked_up)} looked up` : ""}`;
    return line(element("span", { className: "scan" }, of), seconds, read);
  };
  return timed.flatMap(({ hidden, keeps, last_refresh: own }) => [
    line(hidden ? `A hidden table: ${keeps}` : "Its table", own.seconds, `${own.strategy}, ${rows(own)}`),
    ...own.scans.toSorted((a, b) => b.seconds - a.seconds).map(scan),
  ]);
}
