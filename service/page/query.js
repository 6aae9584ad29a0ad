// A query, its delta query and both plans.

import { call } from "./api.js";
import { byId, draw, tell } from "./dom.js";

const form = byId("query-form");
let latest = 0;

export async function showQuery() {
  const turn = ++latest;
  const { query, schema, language, targetLanguage, mode } = Object.fromEntries(new FormData(form));
  const shared = { query, schema: schema.trim() ? schema : null };
  try {
    const answer = await call("api/incremental/rewrite", { ...shared, language, targetLanguage, mode });
    const rewriteType = mode === "append" ? "incremental" : "weighted";
    const ids = await call("api/visualizations/generategraphs", { ...shared, sourceLanguage: language, rewriteType });
    const pictures = [ids.relNodeImageID, ids.postRewriteRelNodeImageID].map((id) => call(`api/visualizations/${id}`));
    const [plan, deltaPlan] = await Promise.all(pictures);
    if (turn !== latest) return;
    byId("delta-sql").textContent = answer.incremental_maintenance_sql;
    byId("bindings").textContent = bindings(answer, mode);
    draw(byId("plan"), plan);
    draw(byId("delta-plan"), deltaPlan);
    settle(null);
  } catch (error) {
    if (turn === latest) settle(error);
  }
}

function bindings(answer, mode) {
  const [before, changes] = [answer.underscore_delimited_table_names, answer.incremental_table_names];
  const weights = mode === "weighted" ? ` Changes and the result carry ${answer.weight_column}.` : "";
  return `Tables before the change: ${before.join(", ")}. Their changes: ${changes.join(", ")}.${weights}`;
}

function settle(error) {
  tell(byId("query-error"), error);
  byId("answer").hidden = Boolean(error);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  showQuery();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
