// The project's graph, how each model stands, and one model in detail.

import { call } from "./api.js";
import { byId, describe, draw, element, fill, tell } from "./dom.js";

let latest = 0;
/** What each part was last made from. A part whose data is the same is left alone, with its scrolling and selection. */
const shown = new Map();

export async function showProject(chosen) {
  const turn = ++latest;
  try {
    const { models } = await call("api/models");
    const isEmpty = models.length === 0;
    const path = models.some(({ name }) => name === chosen) && `api/models/${encodeURIComponent(chosen)}`;
    const wanted = [!isEmpty && "api/graph?format=svg", !isEmpty && "api/status", path, path && `${path}/history`];
    const [graph, status, model, history] = await Promise.all(wanted.map((path) => path && call(path)));
    if (turn !== latest) return;
    tell(byId("project-error"), null);
    byId("no-models").hidden = !isEmpty;
    byId("overview").hidden = isEmpty;
    byId("model").hidden = !model;
    if (isEmpty) return;
    update(showGraph, graph, models, chosen);
    update(showModels, status.models, models);
    if (model) update(showModel, model, history.events, status.models.find(({ name }) => name === chosen));
  } catch (error) {
    if (turn === latest) tell(byId("project-error"), byId("sign-in").hidden || sessionStorage.token ? error : null);
  }
}

function update(show, ...data) {
  const text = JSON.stringify(data, (key, value) => (key === "lag_seconds" ? age(value) : value));
  if (shown.get(show) !== text) show(...data);
  shown.set(show, text);
}

function showGraph(svg, models, chosen) {
  draw(byId("graph"), svg);
  const names = new Set(models.map(({ name }) => name));
  for (const part of byId("graph").querySelectorAll(".node, .edge")) {
    const { name, from, to } = part.dataset;
    part.classList.toggle("chosen", [name, from, to].includes(chosen));
    if (names.has(name)) {
      part.classList.add("model");
      part.addEventListener("click", () => (location.hash = address(name)));
    }
  }
}

function showModels(standings, models) {
  const kinds = new Map(models.map(({ name, kind }) => [name, kind.replace("_", " ")]));
  const row = ({ name, status, lag_seconds, refreshed_at, strategy }) => [
    element("a", { href: address(name) }, name),
    kinds.get(name),
    badge(status),
    status === "behind" ? age(lag_seconds) : "",
    time(refreshed_at),
    strategy,
  ];
  fill(byId("models"), ["Model", "Kind", "State", "Lag", "Last refresh", "Strategy"], standings.map(row));
}

function showModel({ name, file, sql }, events, { error, sources, files_waiting }) {
  const section = (title, headings, rows) =>
    rows.length ? [element("h3", {}, title), fill(element("table", {}), headings, rows)] : [];
  const source = (one) => [one.name, count(one.version), count(one.latest_version), one.problem ?? one.warning];
  const tally = (one) => [one.name, one.action, count(one.passed_rows), count(one.failed_rows)];
  const event = (one) => [
    time(one.timestamp),
    badge(one.status),
    one.strategy,
    `+${count(one.rows_inserted)} −${count(one.rows_deleted)}`,
    `${one.seconds.toFixed(3)} s`,
    one.expectations?.length ? count(one.expectations.reduce((sum, { failed_rows }) => sum + failed_rows, 0)) : "",
    one.reason,
  ];
  const tallies = events.find(({ expectations }) => expectations?.length)?.expectations ?? [];
  byId("model").replaceChildren(
    element("h2", {}, name),
    element("div", { className: "error", hidden: !error }, error && describe(error)),
    element("p", { hidden: !files_waiting }, `New files that wait to be taken: ${count(files_waiting)}`),
    ...section("Sources", ["Table", "Version read", "Latest", ""], sources.map(source)),
    ...section("Expectations, as last checked", ["Name", "Action", "Passed", "Failed"], tallies.map(tally)),
    ...section("History", ["Time", "Result", "Strategy", "Rows", "Took", "Violations", "Why"], events.map(event)),
    element("h3", {}, file),
    element("pre", {}, sql),
  );
}

const address = (name) => `#project/${encodeURIComponent(name)}`;
const badge = (status) => element("span", { className: `badge ${status}` }, status);
const count = (number) => number?.toLocaleString("en");
const time = (text) => text && `${text.slice(0, 19).replace("T", " ")} UTC`;

function age(seconds) {
  if (seconds == null) return "unknown";
  const [unit, length] = [["d", 86_400], ["h", 3600], ["min", 60]].find(([, length]) => seconds >= length) ?? ["s", 1];
  return `${Math.floor(seconds / length)} ${unit}`;
}
