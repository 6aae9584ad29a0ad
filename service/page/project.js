// The project's graph, and how each model stands.

import { call } from "./api.js";
import { badge, byId, draw, element, fill, tell } from "./dom.js";
import { showModel } from "./model.js";
import { age, time } from "./units.js";

/** Of the event log, for the chart and the time saved. */
const EVENTS = 100;

let latest = 0;
let lastChosen = "";
let explained = {};
/** What each part was last made from. A part whose data is the same is left alone, with its scrolling and selection. */
const shown = new Map();

export async function showProject(chosen) {
  const turn = ++latest;
  lastChosen = chosen;
  try {
    const { models } = await call("api/models");
    const isEmpty = models.length === 0;
    const path = models.some(({ name }) => name === chosen) && `api/models/${encodeURIComponent(chosen)}`;
    const past = path && `${path}/history?limit=${EVENTS}`;
    const wanted = [!isEmpty && "api/graph?format=svg", !isEmpty && "api/status", path, past];
    const [graph, status, model, history] = await Promise.all(wanted.map((path) => path && call(path)));
    const standing = model && status.models.find(({ name }) => name === chosen);
    const plan = model && (await explain(chosen, standing.version).catch(() => null));
    if (turn !== latest) return;
    tell(byId("project-error"), null);
    byId("no-models").hidden = !isEmpty;
    byId("overview").hidden = isEmpty;
    byId("model").hidden = !model;
    if (isEmpty) return;
    update(showGraph, graph, models, chosen);
    update(showModels, status.models, models);
    if (model) update(showModel, model, history.events, standing, plan ?? {});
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
  const row = (model) => [
    element("a", { href: address(model.name) }, model.name),
    kinds.get(model.name),
    badge(model.lag_missed ? "late" : model.status),
    lag(model),
    model.schedule,
    time(model.refreshed_at),
    model.strategy,
    refreshButton(model.name),
  ];
  const headings = ["Model", "Kind", "State", "Lag", "Schedule", "Last refresh", "Strategy", ""];
  fill(byId("models"), headings, standings.map(row));
}

/** Refreshes a model and those that it reads. */
async function refresh(name, button) {
  button.disabled = true;
  let failure = null;
  try {
    let run = await call("api/refreshes", { select: [`+${name}`] });
    while (!run.ended_at) run = await call(`api/refreshes/${run.id}?wait=30`);
    failure = run.error ?? run.models.find(({ error }) => error)?.error;
  } catch (error) {
    failure = error;
  }
  button.disabled = false;
  tell(byId("refresh-error"), failure);
  await showProject(lastChosen);
}

function refreshButton(name) {
  const button = element("button", { className: "small", ariaLabel: `Refresh ${name}` }, "Refresh");
  button.addEventListener("click", () => refresh(name, button));
  return button;
}

/** The lag, against any target. */
function lag({ status, lag_seconds, target_lag_seconds: target }) {
  if (!target || lag_seconds == null) return status === "behind" ? age(lag_seconds) : "";
  const gauge = element("meter", { max: 1.25 * target, high: target, optimum: 0, value: lag_seconds });
  return element("span", {}, `${age(lag_seconds)} of ${age(target)} `, gauge);
}

/** Its stages and their times. Asking costs a plan, so it is done once for each version. */
async function explain(name, version) {
  if (explained.name !== name || explained.version !== version) {
    const { models } = await call(`api/explain?select=${encodeURIComponent(name)}`);
    explained = { name, version, plan: models.find((model) => model.name === name) };
  }
  return explained.plan;
}

const address = (name) => `#project/${encodeURIComponent(name)}`;
