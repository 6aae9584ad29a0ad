// Which view is shown: `#query`, `#project`, or `#project/NAME` with one model in detail.

import { byId } from "./dom.js";
import { showProject } from "./project.js";
import { showQuery } from "./query.js";

const RELOAD_MILLISECONDS = 10_000;

async function show() {
  const [, part, model] = location.hash.match(/^#?([^/]*)\/?(.*)$/);
  const view = part === "query" ? "query" : "project";
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1);
    byId(name).hidden = name !== view;
    link.ariaCurrent = name === view ? "page" : null;
  }
  await (view === "query" ? showQuery() : showProject(decodeURIComponent(model)));
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  show();
});
addEventListener("hashchange", show);

for (;;) {
  if (!document.hidden && byId("query").hidden) await show();
  await new Promise((resolve) => setTimeout(resolve, RELOAD_MILLISECONDS));
}
