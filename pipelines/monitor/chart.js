"use strict";
// Line charts in SVG, as nodes for the page to put in.

const LETTER = 7; // pixels, a generous width

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function tick(value) {
  const notation = value && (value < 1e-5 || value >= 1e15) ? "scientific" : "compact";
  return new Intl.NumberFormat("en", { notation, maximumSignificantDigits: 3 }).format(value);
}

// Round values from 0 to `highest` or just above, at most `most` steps apart.
function ticks(highest, most) {
  const magnitude = 10 ** Math.floor(Math.log10(highest / most));
  const step = magnitude * [1, 2, 5, 10, 20].find((times) => highest / (times * magnitude) <= most + 1e-9);
  return Array.from({ length: Math.ceil(highest / step - 1e-9) + 1 }, (_, index) => index * step);
}

// Points are evenly spaced, and named by `captions`. Each series is {name, colour, values}, with a value or
// null for each point, and perhaps a `title` to show. Marks are {index, text}.
function chart({ width, height }, captions, series, { marks = [], least = 0, empty = "" }) {
  if (!captions.length) return [shape("text", { x: 0, y: height / 2 }, empty)];
  const levels = ticks(Math.max(least, ...series.flatMap(({ values }) => values)) || 1, Math.floor(height / 38));
  const left = 8 + LETTER * Math.max(...levels.map((level) => tick(level).length));
  const [right, top, bottom, last] = [width - 6, 18, height - 22, captions.length - 1];
  const x = (index) => (last ? left + ((right - left) * index) / last : (left + right) / 2);
  const y = (value) => bottom - ((bottom - top) * value) / levels.at(-1);

  const nodes = levels.flatMap((level) => [
    shape("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
    shape("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, tick(level)),
  ]);
  // The last caption, then earlier ones wherever there is room.
  let taken = { from: Infinity, text: null };
  for (let index = last; index >= 0; index--) {
    const text = captions[index], size = LETTER * text.length;
    const middle = Math.max(size / 2, Math.min(x(index), width - size / 2));
    if (middle + size / 2 + 24 > taken.from || text === taken.text) continue;
    nodes.push(shape("text", { x: middle, y: height - 3, "text-anchor": "middle" }, text));
    taken = { from: middle - size / 2, text };
  }
  let labelled = -Infinity;
  for (const mark of marks) {
    const at = x(mark.index), room = at - labelled > 60;
    if (room) labelled = at;
    nodes.push(shape("g", { class: "drift" }, shape("title", {}, mark.text),
      shape("line", { x1: at, x2: at, y1: top, y2: bottom }),
      shape("text", { x: Math.min(at, right - 10), y: top - 6, "text-anchor": "middle" }, room ? "drift" : "")));
  }
  for (const [place, { name, colour, values, title }] of series.entries()) {
    const points = [...values.entries()].filter(([, value]) => value != null);
    const dots = points.map(([index, value]) =>
      shape("circle", { cx: x(index), cy: y(value), r: 3, opacity: Number(index === points.at(-1)[0]) },
        shape("title", {}, `${name}, ${captions[index]}: ${tick(value)}`)));
    const line = shape("polyline", { points: points.map(([at, value]) => `${x(at)},${y(value)}`).join(" ") });
    const key = title ? [shape("text", { x: left + 70 * place, y: 10 }, title)] : [];
    nodes.push(shape("g", { color: colour, "data-name": name }, line, ...dots, ...key));
  }
  return nodes;
}
