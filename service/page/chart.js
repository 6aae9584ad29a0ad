// A chart of stacked bars.

import { element } from "./dom.js";

const HEIGHT = 100;
/** So that a few bars do not fill the width. */
const LEAST_PLACES = 30;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A bar has a `title`, and `parts`, each a class and a value. `spell` writes a value for people. */
export function chart(caption, bars, spell) {
  const total = ({ parts }) => parts.reduce((sum, [, value]) => sum + value, 0);
  const most = Math.max(...bars.map(total));
  const bar = ({ title, parts }, place) => {
    let y = HEIGHT;
    const piece = ([kind, value]) => {
      const height = value && Math.max(1, (HEIGHT * value) / most);
      return shape("rect", { class: kind, x: place + 0.1, y: (y -= height), width: 0.8, height });
    };
    return shape("g", {}, shape("title", {}, title), ...parts.map(piece));
  };
  const viewBox = `0 0 ${Math.max(bars.length, LEAST_PLACES)} ${HEIGHT}`;
  const frame = { class: "chart", viewBox, preserveAspectRatio: "none", role: "img", "aria-label": caption };
  const heading = element("figcaption", {}, `${caption}, up to ${spell(most)}`);
  return element("figure", {}, heading, shape("svg", frame, ...bars.map(bar)));
}
