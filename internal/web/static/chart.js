// A pool's write rate, allowed rate and latency over time.

import { redraw } from "./api.js";
import { h } from "./dom.js";
import { clock, compact, number } from "./format.js";
import { button } from "./widgets.js";

const spanChoices = [2, 5, 15];
/** Samples further apart than this are not joined: nobody knows what happened between them. */
const maxGapMillis = 12_000;
/** An allowed rate further above the writes than this leaves the chart, rather than flatten them. */
const maxHeadroom = 1.8;
/** What a worker reports as its allowed rate when nothing bounds it. */
const boundless = 1e9;
/** Plots are drawn in a square of this size, and stretched. */
const size = 1000;

let spanMinutes = spanChoices[0];
/** How far across the charts the pointer is, from 0 to 1. */
let pointer;

export function spanPicker() {
  const choose = (minutes) => () => {
    spanMinutes = minutes;
    redraw();
  };
  return h("div.segments", { role: "group", "aria-label": "Span of the charts" },
    spanChoices.map((minutes) => button(`${minutes} min`, choose(minutes), { "aria-pressed": String(minutes === spanMinutes) })));
}

export function charts(pool, { history, now }) {
  const span = spanMinutes * 60_000;
  const start = new Date(now) - span;
  const points = history
    .filter((sample) => sample.at >= start && sample.pools[pool.name])
    .map((sample) => ({ at: sample.at, x: (sample.at - start) / span, ...sample.pools[pool.name] }));
  const peak = (name) => Math.max(0, ...points.map((point) => point[name]));
  const pointed = points.findLast((point) => point.x <= pointer);
  const shown = pointed ?? { written: pool.rows_per_second, allowed: pool.allowed_rows_per_second, latency_ms: pool.latency_ms };

  // While nothing is written there is no allowed rate and no latency, which is not the same as 0.
  const writing = points.map((point) => (point.allowed ? point : undefined));
  const rateTop = roundUp(Math.max(peak("written"), Math.min(peak("allowed"), peak("written") * maxHeadroom)) || 900);
  const latencyTop = roundUp(peak("latency_ms") || 9);
  const allowed = shown.allowed >= boundless ? "any" : number(shown.allowed);
  const cursor = pointed && h("path.cursor", { d: `M${pointed.x * size},0V${size}` });

  return h("div.charts", {},
    h("div.legend", {},
      reading("written", "Written", number(shown.written), "rows/s"),
      reading("allowed", "Allowed", shown.allowed && allowed, "rows/s"),
      reading("latency", "Write latency", shown.allowed && compact(shown.latency_ms), "ms")),
    plot("rate", `Written and allowed rows a second; the most written was ${number(peak("written"))}`, [rateTop, rateTop / 2, 0].map(compact),
      h("path.area", { d: lines(points, "written", rateTop).map(closeToAxis).join("") }),
      h("path.written", { d: path(lines(points, "written", rateTop)) }),
      h("path.allowed", { d: path(lines(writing, "allowed", rateTop)) }), cursor),
    plot("delay", `Write latency; the highest was ${compact(peak("latency_ms"))} ms`, [`${compact(latencyTop)} ms`, "0"],
      h("path.latency", { d: path(lines(writing, "latency_ms", latencyTop)) }), cursor),
    h("div.times", {}, h("span", {}, `${spanMinutes} min ago`), h("strong", {}, pointed && clock(pointed.at)), h("span", {}, "now")));
}

function reading(series, label, value, unit) {
  return h("p", {}, h("span.swatch", { class: series }, label), h("strong", {}, value || "–"), value && h("small", {}, unit));
}

function plot(kind, label, ticks, ...paths) {
  const point = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    pointer = event.type === "pointermove" ? (event.clientX - box.left) / box.width : undefined;
    redraw();
  };
  const grid = ticks.map((_, i) => `M0,${(i * size) / (ticks.length - 1)}H${size}`).join("");
  const frame = { viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return h("div.plot", { class: kind },
    h("div.ticks", { "aria-hidden": "true" }, ticks.map((tick) => h("span", {}, tick))),
    h("svg", { ...frame, onpointermove: point, onpointerleave: point }, h("path.grid", { d: grid }), paths));
}

/** Returns a round number a little above n. */
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * [1.2, 1.6, 2, 3, 4, 6, 8, 10, 12].find((step) => step * unit >= n * 1.05);
}

/** Returns the unbroken runs of a series, as lists of [x, y]. A missing point breaks it. */
function lines(points, name, top) {
  const runs = [];
  points.forEach((point, i) => {
    if (!point) return;
    if (!points[i - 1] || point.at - points[i - 1].at > maxGapMillis) runs.push([]);
    runs.at(-1).push([point.x, Math.max(-1, 1 - point[name] / top)].map((n) => (n * size).toFixed(1)));
  });
  return runs;
}

const path = (runs) => runs.map((run) => `M${run.join("L")}`).join("");
const closeToAxis = (run) => `M${run[0][0]},${size}L${run.join("L")}V${size}Z`;
