// Whatever comes from the stream is put in the page as text nodes, never as markup.

const COLOURS = {
  f1_micro: "#2f6fed", f1_macro: "#e08a00", precision_micro: "#12a37f", recall_micro: "#a555e0",
  accuracy: "#d6558f", ranking_loss: "#7c8798", mae: "#2f6fed", rmse: "#e08a00", relative_mae: "#12a37f",
};
const ABSENT = "–";
const ALWAYS_COUNTED = ["predicted", "labelled", "rejected"];
const LABELS_AT_FIRST = 10;
const SILENT_SECONDS = 90; // without a new status, from a monitor that still answers
const $ = (id) => document.getElementById(id);
const shown = new Set(["f1_micro", "precision_micro", "recall_micro", "mae", "rmse"]);
// The partition, the search and the order are kept in the address, so that a reload or a link keeps them.
const choices = new URLSearchParams(location.hash.slice(1));
let latest = null, receivedAt = 0, connected = true, labelLimit = LABELS_AT_FIRST, labelRequests = 0;

const orDash = (format) => (value) => (value == null ? ABSENT : format(value));
const count = orDash((value) => Math.round(value).toLocaleString("en"));
const figure = orDash((value) => value.toPrecision(3));
const duration = orDash((seconds) => {
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= 1.5 * size) ?? ["s", 1];
  return `${Math.max(seconds / size, 0).toFixed(Number(seconds < 10 * size))} ${unit}`;
});
const [DATE, MINUTE] = [{ day: "numeric", month: "short" }, { hour: "2-digit", minute: "2-digit" }];
const SECOND = { ...MINUTE, second: "2-digit" };
const spell = (seconds, parts) => new Date(seconds * 1000).toLocaleString([], parts);
const isToday = (seconds) => new Date(seconds * 1000).toDateString() === new Date().toDateString();
const clock = orDash((seconds) => spell(seconds, isToday(seconds) ? SECOND : { ...DATE, ...MINUTE }));

function timeCaptions(points) {
  const times = points.map((point) => point.time), days = (times.at(-1) - times[0]) / 86400;
  const parts = days > 4 ? DATE : times.every(isToday) ? SECOND : { ...DATE, ...MINUTE };
  return times.map((time) => spell(time, parts));
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Leaves unchanged content alone, so that a selection, the focus and an open menu outlast each update.
function fill(id, ...children) {
  if (element("div", {}, ...children).innerHTML !== $(id).innerHTML) $(id).replaceChildren(...children);
}

const plot = (id, ...content) => fill(id, ...chart($(id).getBoundingClientRect(), ...content));
const withCode = (text) => text.split(/`([^`]*)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));

function fillTable(id, headings, columns, rows, chosen = -1) {
  const cell = (text, at) => {
    const node = element("td", { className: text === ABSENT ? "absent" : "" }, element("bdi", {}, text));
    node.dataset.column = columns[at];
    return node;
  };
  const lines = rows.map((row, at) => element("tr", { className: at === chosen ? "chosen" : "" }, ...row.map(cell)));
  fill(id, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...lines));
}

function fillMenu(id, options, value) {
  fill(id, ...options.map(([text, value]) => new Option(text, value)));
  if ($(id).value !== value) $(id).value = value;
}

function choose(changes) {
  for (const [name, value] of Object.entries(changes)) value ? choices.set(name, value) : choices.delete(name);
  history.replaceState(null, "", `#${choices}`);
  draw();
  drawLabels();
}

function drawAnswer() {
  const silence = (Date.now() - receivedAt) / 1000, lost = !connected || (latest && silence > SILENT_SECONDS);
  const since = latest ? ` since ${clock(receivedAt / 1000)}, ${duration(silence)} ago` : "";
  const { badge, health, summary, warnings } = !lost ? latest : {
    badge: "disconnected", health: "fault", warnings: [],
    summary: `The monitor has not answered${since}. Check that \`isoup monitor\` still runs.`,
  };
  document.body.className = health;
  $("state").textContent = badge;
  $("answer").hidden = false;
  fill("summary", ...withCode(summary));
  fill("warnings", ...warnings.map(({ message }) => element("li", {}, ...withCode(message))));

  const merged = latest?.merged, age = merged && duration(latest.time + silence - merged.reported);
  const old = Boolean(merged) && (lost || latest.old);
  $("note").textContent = merged ? `${merged.learner}, last report ${age} ago` : "";
  $("old").hidden = !old;
  $("old").textContent = old ? `The figures below are from ${clock(merged.reported)}.` : "";
  document.querySelector("main").classList.toggle("old", old);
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
  const series = names.filter((name) => shown.has(name)).reverse().map((name) => (
    { name, colour: COLOURS[name], values: view.history.map((point) => point.measures[name]) }));
  const when = ({ time, offset }) => `${clock(time)} (offset ${count(offset)})`;
  const marks = [...view.history.entries()].filter(([, point]) => point.drift.length).map(([index, point]) => (
    { index, text: `drift at ${point.drift.slice(0, 5).map(when).join(", ")}` }));
  plot("measures", timeCaptions(view.history), series, { marks, empty: "Too few labelled rows yet." });
  fill("drifts", view.drift.length ? `Last drift: ${when(view.drift.at(-1))}` : "");
}

function drawFlow(view) {
  const days = view.history.filter((point) => point.daily);
  $("slow").hidden = !days.length;
  const daily = [["predicted", "examples", "#12a37f"], ["labelled", "labels", "#2f6fed"]].map(
    ([name, title, colour]) => ({ name, title, colour, values: days.map((point) => point.daily[name]) }));
  plot("daily", timeCaptions(days), daily, { least: 3 });
  for (const [name, colour] of [["throughput", "#12a37f"], ["lag", "#a555e0"]]) {
    const series = [{ name, colour, values: view.samples.map((sample) => sample[name]) }];
    plot(name, timeCaptions(view.samples), series, { least: 3 });
  }
}

function drawPartitions(view) {
  const { merged, partitions } = latest, views = partitions.length > 1 ? [merged, ...partitions] : partitions;
  const columns = {
    partition: (view) => ("partition" in view ? `partition ${view.partition}` : "all"),
    [view.tiles[0].name]: ({ tiles: [{ value, note }] }) => `${value} (${note})`,
    "examples/s": (view) => count(view.throughput),
    lag: (view) => count(view.lag),
    threshold: (view) => figure(view.threshold),
    "awaiting labels": (view) => count(view.held),
    rejected: (view) => count(view.total.counts.rejected),
    "last drift": (view) => clock(view.drift.at(-1)?.time),
    model: (view) => `${view.model_mb.toFixed(1)} MB`,
  };
  const names = Object.keys(columns), rows = views.map((view) => names.map((name) => columns[name](view)));
  fillTable("partitions", names.map((name) => element("th", {}, name)), names, rows, views.indexOf(view));
}

function draw() {
  if (latest || !connected) drawAnswer();
  if (!latest) return;
  const { stream, merged, partitions } = latest;
  document.title = `${stream} – isoup`;
  $("stream").textContent = stream;
  document.querySelector("main").hidden = !merged;
  $("picker").hidden = partitions.length < 2;
  if (!merged) return;

  const view = partitions.find(({ partition }) => String(partition) === choices.get("partition")) ?? merged;
  const options = partitions.map(({ partition }) => [`partition ${partition}`, partition]);
  fillMenu("partition", [["all partitions", ""], ...options], String(view.partition ?? ""));
  const pair = (name, properties, ...content) => (
    element("div", {}, element("dt", {}, name), element("dd", properties, ...content)));
  fill("tiles", ...view.tiles.map(({ name, value, note }) => pair(name, {}, value, element("small", {}, note))));
  const counts = Object.entries(view.total.counts).filter(([name, value]) => value || ALWAYS_COUNTED.includes(name));
  fill("counts", ...counts.map(([name, value]) => (
    pair(name, { className: value && name === "rejected" ? "bad" : "" }, count(value)))));
  const { time, reason } = view.rejection ?? {};
  fill("rejection", ...withCode(reason ? `Commonest reject, last at ${clock(time)}: ${reason}` : ""));
  drawMeasures(view);
  drawFlow(view);
  drawPartitions(view);
}

const ask = (path) => (
  fetch(path, { signal: AbortSignal.timeout(10000) }).then((response) => response.json()).catch(() => null));

// The monitor searches and sorts, since there may be thousands of labels.
async function drawLabels() {
  const request = ++labelRequests, table = await ask(`labels?${choices}&limit=${labelLimit}`);
  if (!table || request !== labelRequests) return;
  const { columns, sort, descending, rows, found, unlisted } = table;
  const headings = columns.map((name) => {
    const ariaSort = name !== sort ? null : descending ? "descending" : "ascending";
    const heading = element("th", { ariaSort }, element("button", { name }, name));
    heading.dataset.column = name;
    return heading;
  });
  $("labels").parentNode.hidden = !columns.length;
  fillTable("labels", headings, columns, rows);
  const orders = columns.flatMap((name) => [[`${name} ↓`, `${name}:`], [`${name} ↑`, `${name}:1`]]);
  fillMenu("sort", orders, `${sort}:${descending ? "" : "1"}`);
  const rest = unlisted ? ` The reports have no room for ${count(unlisted)} rarer ones.` : "";
  $("found").textContent = `${count(rows.length)} of ${count(found)}.${rest}`;
  $("more").hidden = rows.length >= found;
}

async function refresh() {
  const status = await ask("status");
  connected = Boolean(status);
  if (status && status.time !== latest?.time) [latest, receivedAt] = [status, Date.now()];
  setTimeout(refresh, 1000);
  draw();
  if (status?.merged) drawLabels();
}

$("partition").onchange = ({ target }) => choose({ partition: target.value });
$("search").value = choices.get("search") ?? "";
$("search").oninput = ({ target }) => choose({ search: target.value });
$("sort").onchange = ({ target }) => {
  const [sort, ascending] = target.value.split(":");
  choose({ sort, ascending });
};
$("labels").onclick = ({ target: { name, parentNode } }) => {
  const ascending = parentNode.ariaSort ? parentNode.ariaSort === "descending" : name === "label";
  if (name) choose({ sort: name, ascending: ascending && "1" });
};
$("more").onclick = () => { labelLimit *= 5; drawLabels(); };
addEventListener("resize", draw);
refresh();
