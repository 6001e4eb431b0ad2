"use strict";
// Whatever comes from the stream is put in the page as text nodes, never as markup.

const COLOURS = {
  f1_micro: "#2f6fed", f1_macro: "#e08a00", precision_micro: "#12a37f", recall_micro: "#a555e0",
  accuracy: "#d6558f", ranking_loss: "#7c8798", mae: "#2f6fed", rmse: "#e08a00", relative_mae: "#12a37f",
};
const shown = new Set(["f1_micro", "f1_macro", "ranking_loss", "mae", "rmse"]);
const $ = (id) => document.getElementById(id);
let latest = null;

const orDash = (format) => (value) => (value == null ? "–" : format(value));
const figure = orDash((value) => (Math.abs(value) < 1000 ? value.toFixed(3) : value.toPrecision(3)));
const count = orDash((value) => Math.round(value).toLocaleString("en"));
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const clock = (seconds) => new Date(seconds * 1000).toTimeString().slice(0, 8);
const duration = orDash((seconds) => {
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= 1.5 * size) ?? ["s", 1];
  return `${Math.max(seconds / size, 0).toFixed(1)} ${unit}`;
});

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function fillTable(id, headings, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((text) => element(tag, { title: text }, text)));
  $(id).replaceChildren(row("th", headings), ...rows.map((cells) => row("td", cells)));
}

function fillList(id, pairs) {
  $(id).replaceChildren(...pairs.map(([name, text]) => {
    const className = ["rejected", "expired"].includes(name) && text !== "0" ? "bad" : "";
    return element("div", {}, element("dt", {}, name), element("dd", { className }, text));
  }));
}

// Each series is {name, colour, values}, with a value or null for each x. Marks are {x, text}.
function chart(id, xs, series, { formatX, marks = [], least = 0 }) {
  const { width, height } = $(id).getBoundingClientRect();
  if (!xs.length) {
    return $(id).replaceChildren(shape("text", { x: 0, y: height / 2 }, "No labelled examples yet."));
  }
  const [left, right, top, bottom] = [38, width - 6, 16, height - 18];
  const highest = Math.max(least, ...series.flatMap(({ values }) => values)) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(highest / 5));
  const step = magnitude * [1, 2, 5, 10, 20].find((times) => highest / (times * magnitude) <= height / 38);
  const steps = Math.ceil(highest / step);
  const x = (value) => left + ((right - left) * (value - xs[0])) / (xs.at(-1) - xs[0] || 1);
  const y = (value) => bottom - ((bottom - top) * value) / (steps * step);

  const nodes = [];
  for (let index = 0; index <= steps; index++) {
    const at = y(index * step);
    nodes.push(shape("line", { x1: left, x2: right, y1: at, y2: at }));
    nodes.push(shape("text", { x: left - 6, y: at + 4, "text-anchor": "end" }, brief(index * step)));
  }
  for (const [value, anchor] of new Map([[xs.at(-1), "end"], [xs[0], "start"]])) {
    nodes.push(shape("text", { x: x(value), y: height - 3, "text-anchor": anchor }, formatX(value)));
  }
  let labelled = -Infinity;
  for (const mark of marks) {
    const at = x(mark.x), room = at - labelled > 60;
    if (room) labelled = at;
    nodes.push(shape("g", { class: "drift" }, shape("title", {}, mark.text),
      shape("line", { x1: at, x2: at, y1: top, y2: bottom }),
      shape("text", { x: Math.min(at, right - 8), y: top - 4, "text-anchor": "middle" }, room ? "drift" : "")));
  }
  for (const { name, colour, values } of series) {
    const points = xs.map((at, index) => [at, values[index]]).filter(([, value]) => value != null);
    const dots = points.map(([at, value], index) =>
      shape("circle", { cx: x(at), cy: y(value), r: 3, opacity: Number(index === points.length - 1) },
        shape("title", {}, `${name}, ${formatX(at)}: ${brief(value)}`)));
    const line = shape("polyline", { points: points.map(([at, value]) => `${x(at)},${y(value)}`).join(" ") });
    nodes.push(shape("g", { color: colour, "data-name": name }, line, ...dots));
  }
  $(id).replaceChildren(...nodes);
}

function drawMeasures(view) {
  const names = Object.keys(COLOURS).filter((name) => name in view.total.measures);
  if ($("legend").textContent !== names.join("")) {
    $("legend").replaceChildren(...names.map((name) => {
      const onchange = () => { shown.delete(name) || shown.add(name); draw(); };
      const box = element("input", { type: "checkbox", checked: shown.has(name), onchange });
      box.style.accentColor = COLOURS[name];
      return element("label", {}, box, name);
    }));
  }
  const series = names.filter((name) => shown.has(name)).map((name) => (
    { name, colour: COLOURS[name], values: view.history.map((point) => point.measures[name]) }));
  const marks = view.history.filter((point) => point.drift.length).map((point) => (
    { x: point.window, text: `drift at offset ${point.drift.join(", ")}` }));
  const formatX = (index) => `window ${index}`;
  chart("measures", view.history.map((point) => point.window), series, { formatX, marks });
}

function draw() {
  const { stream, state, problem, merged, partitions, samples, lag, time } = latest;
  document.title = `${stream} – isoup`;
  $("stream").textContent = stream;
  $("state").textContent = $("state").className = state;
  const behind = Object.entries(lag).filter(([agent, offsets]) => offsets >= 100 && (agent !== "learn" || !merged));
  $("note").textContent = problem ?? [
    merged ? `${merged.learner}, last report ${duration(time - merged.reported)} ago` : "No metrics yet",
    ...behind.map(([agent, offsets]) => `${agent} is ${count(offsets)} behind`),
  ].join(" · ");
  document.querySelector("main").hidden = !merged;
  $("picker").hidden = partitions.length < 2;
  if (!merged) return;

  for (const { partition } of partitions) {
    const known = [...$("partition").options].some(({ value }) => value === String(partition));
    if (!known) $("partition").add(new Option(`partition ${partition}`, partition));
  }
  const view = partitions.find(({ partition }) => String(partition) === $("partition").value) ?? merged;
  const headline = "f1_micro" in view.total.measures ? "f1_micro" : "mae";
  const columns = {
    [`${headline}, recent`]: (view) => figure(view.recent.measures[headline]),
    [`${headline}, total`]: (view) => figure(view.total.measures[headline]),
    "examples/s": (view) => count(view.throughput),
    lag: (view) => count(view.lag),
    threshold: (view) => figure(view.threshold),
    held: (view) => count(view.held),
    "label delay": (view) => duration(view.label_delay_seconds),
  };
  fillList("tiles", Object.entries(columns).map(([name, text]) => [name, text(view)]));
  fillList("counts", Object.entries(view.total.counts).map(([name, value]) => [name, count(value)]));
  columns.rejected = (view) => count(view.total.counts.rejected);
  columns["last drift"] = (view) => count(view.drift.at(-1)?.offset);
  columns.model = (view) => `${view.model_mb.toFixed(1)} MB`;
  fillTable("partitions", ["partition", ...Object.keys(columns)],
    partitions.map((view) => [String(view.partition), ...Object.values(columns).map((text) => text(view))]));
  const figures = Object.keys(view.weakest[0] ?? {}).filter((name) => !["label", "support"].includes(name));
  fillTable("weakest", ["label", ...figures, "support"],
    view.weakest.map((row) => [row.label, ...figures.map((name) => figure(row[name])), count(row.support)]));

  drawMeasures(view);
  for (const [name, colour] of [["throughput", "#12a37f"], ["lag", "#a555e0"]]) {
    const series = [{ name, colour, values: samples.map((sample) => sample[name]) }];
    chart(name, samples.map((sample) => sample.time), series, { formatX: clock, least: 3 });
  }
}

async function refresh() {
  const answer = await fetch("status", { signal: AbortSignal.timeout(10000) })
    .then((response) => response.json())
    .catch(() => null);
  setTimeout(refresh, 1000);
  if (answer) {
    latest = answer;
    draw();
  } else {
    $("state").textContent = $("state").className = "disconnected";
  }
}

$("partition").onchange = draw;
addEventListener("resize", () => latest && draw());
refresh();
