// Calls to the service. Paths are relative, so that the page works under a proxy's prefix.

import { byId } from "./dom.js";

/** A GET, or with a body a POST. Throws the service's error. */
export async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
  });
  byId("sign-in").hidden = response.status !== 401;
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const answer = await (isJson ? response.json() : response.text());
  if (!response.ok) throw answer.error ?? new Error(`the service answered with status ${response.status}`);
  return answer;
}
