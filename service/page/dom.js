// Building the page. Text goes in as text nodes only, so no name or query is ever read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null));
  return made;
}

export const badge = (status) => element("span", { className: `badge ${status}` }, status);

export function fill(table, headings, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  table.replaceChildren(
    element("thead", {}, row("th", headings)),
    element("tbody", {}, ...rows.map((cells) => row("td", cells))),
  );
  return table;
}

/** Shows one of the service's own pictures, in which all text is escaped. */
export function draw(frame, svg) {
  frame.replaceChildren(new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
}

export function describe({ message, field, file, line, column, help }) {
  const place = [file ?? field, line && `line ${line}, column ${column}`].filter(Boolean).join(", ");
  return [message, place, help].filter(Boolean).join("\n");
}

/** Without an error, hides the box. */
export function tell(box, error) {
  box.hidden = !error;
  box.textContent = error ? describe(error) : "";
}
