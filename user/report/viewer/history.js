// The chart of a long range: a strip for each figure over time. Dragging over it asks the server for that stretch.

import { beginDrawing, byId, element, fill, hideTooltip, readPalette, showTooltip, typedById } from "./dom.js";
import { sumLevels } from "./model/levels.js";
import { clockOf } from "./model/link.js";
import { paintRange } from "./overview.js";
import { formatBytes, formatTime } from "./model/units.js";

/**
 * @typedef {import("./model/recording.js").Recording} Recording
 * @typedef {{title: string, colour: string, values: ArrayLike<number>, format: (value: number) => string}} Strip
 */

const CLOCK_HEIGHT = 14;
const SHORTEST_DRAG = 3; // pixels
const STEPS = [10, 30, 60, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400, 604800].map((seconds) => seconds * 1000);

/**
 * The most that RSS was in each row of the trend.
 * @param {Recording} recording
 */
function sizesOf(recording) {
  const steps = sumLevels(recording, -1, "rss");
  let next = 0;
  return recording.trend.start.map((start, row) => {
    let most = steps[next - 1]?.sum ?? 0;
    for (; steps[next]?.time < start + recording.trend.duration[row]; next++) most = Math.max(most, steps[next].sum);
    return most;
  });
}

/**
 * @param {Recording} recording
 * @returns {Strip[]}
 */
function stripsOf(recording) {
  const { cpu, gvlWait, gc, requests, requestTime, longestRequest, duration } = recording.trend;
  const longest = duration.reduce((most, time) => Math.max(most, time), 0);
  // A sliver at either end has too few samples for a rate of its own.
  const rate = (/** @type {Float64Array} */ times) =>
    times.map((time, row) => time / Math.max(duration[row], longest / 2));
  const cores = (/** @type {number} */ value) => `${(100 * value).toFixed(value < 0.1 ? 1 : 0)}% of a core`;
  return [
    { title: "CPU", colour: "running", values: rate(cpu), format: cores },
    {
      title: "GVL wait",
      colour: "gvl-wait",
      values: rate(gvlWait),
      format: (/** @type {number} */ value) => `${value.toFixed(2)} threads`,
    },
    { title: "GC", colour: "collecting", values: rate(gc), format: cores },
    { title: "RSS", colour: "unseen", values: sizesOf(recording), format: formatBytes },
    {
      title: "Mean request",
      colour: "run-queue",
      values: requestTime.map((time, row) => time / (requests[row] || 1)),
      format: formatTime,
    },
    { title: "Slowest request", colour: "run-queue", values: longestRequest, format: formatTime },
  ].filter(({ values }) => values.some((value) => value > 0));
}

export class HistoryChart {
  /**
   * @param {Recording} recording
   * @param {() => string} metric the one that is chosen
   */
  constructor(recording, metric) {
    this.recording = recording;
    this.metric = metric;
    this.strips = stripsOf(recording);
    this.canvas = typedById("history-canvas", HTMLCanvasElement);
    this.zero = Number(BigInt(recording.unixStart) / 1000000n);
    /** @type {{x: number, rows?: number[]} | null} */
    this.drag = null;
  }

  start() {
    const { canvas, recording } = this;
    const hasStacks = recording.metrics.some((metric) => metric.isRecorded);
    const isRange = new URLSearchParams(location.search).has("from");
    byId("history").hidden = false;
    byId("history").toggleAttribute("open", Boolean(recording.isSummed) || !isRange);
    document.body.classList.toggle("trend-only", !hasStacks);
    byId("history-hint").textContent = hasStacks
      ? "drag over a stretch to open it"
      : "this range is too large for one flame graph: drag over a stretch to open it";
    byId("history-compare").hidden = byId("history-whole").hidden = !recording.hasHistory || !isRange;
    byId("history-compare").onclick = () => this.visit({ compare: "1", metric: this.metric() }, "");
    byId("history-whole").onclick = () => this.visit({ from: "", to: "" }, "");

    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { x: event.offsetX };
    });
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", () => this.release());
    canvas.addEventListener("pointercancel", () => (this.drag = null));
    canvas.addEventListener("pointerleave", hideTooltip);
    new ResizeObserver(() => this.paint()).observe(byId("history"));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.paint());
    this.paint();
  }

  /**
   * @param {Record<string, string>} changes to the query. An empty one is taken out
   * @param {string} hash
   */
  visit(changes, hash) {
    const url = new URL(location.href);
    for (const [name, value] of Object.entries(changes)) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    url.hash = hash;
    location.assign(url);
  }

  /** @param {number} x */
  rowAt(x) {
    const { start, end, trend } = this.recording;
    const time = start + ((end - start) * x) / this.canvas.clientWidth;
    const next = trend.start.findIndex((begins) => begins > time);
    return Math.max(0, (next < 0 ? trend.start.length : next) - 1);
  }

  /** @param {number[]} rows the first and the last */
  rangeOf([first, last]) {
    const { start, duration } = this.recording.trend;
    return { from: start[first], to: start[last] + duration[last] };
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { drag } = this;
    const x = event.offsetX;
    if (drag && (drag.rows || Math.abs(x - drag.x) >= SHORTEST_DRAG)) {
      drag.rows = [this.rowAt(Math.min(drag.x, x)), this.rowAt(Math.max(drag.x, x))];
      this.paint();
    }
    const rows = drag?.rows ?? [this.rowAt(x), this.rowAt(x + 1)];
    const { from, to } = this.rangeOf(rows);
    const [begin, end] = [from, to].map((time) => new Date(this.zero + time / 1e6));
    const most = (/** @type {Strip} */ { values }) =>
      Array.from(values)
        .slice(rows[0], rows[1] + 1)
        .reduce((a, b) => Math.max(a, b));
    showTooltip(event, [
      `${begin.toLocaleString()} to ${end.toLocaleTimeString([], { timeZoneName: "short" })}`,
      ...this.strips.map((strip) => `${strip.title}: ${rows[0] < rows[1] ? "up to " : ""}${strip.format(most(strip))}`),
    ]);
  }

  release() {
    const { drag, recording } = this;
    this.drag = null;
    if (!drag?.rows) return;
    const [from, to] = Object.values(this.rangeOf(drag.rows)).map((time) => clockOf(recording, time));
    const kept = [...new URLSearchParams(location.hash.slice(1))].filter(
      ([key]) => !["from", "to", "wait"].includes(key),
    );
    if (recording.hasHistory) this.visit({ from, to }, String(new URLSearchParams(kept)));
    else byId("history-hint").textContent = `for that stretch, run the report again with --from ${from} --to ${to}`;
  }

  /** @param {import("./lanes.js").Brush} brush */
  paintAxis({ context, colour, scale: { from, to, width } }) {
    const [first, last] = [from, to].map((time) => this.zero + time / 1e6);
    const step = STEPS.find((time) => (time * width) / (last - first) >= 90) ?? last - first;
    const zone = new Date(first).getTimezoneOffset() * 60000;
    for (let time = Math.ceil((first - zone) / step) * step + zone; time < last; time += step) {
      const [x, date] = [((time - first) / (last - first)) * width, new Date(time)];
      const clock = date.toTimeString().slice(0, step < 60000 ? 8 : 5);
      context.fillStyle = colour("line");
      context.fillRect(Math.floor(x), 0, 1, this.canvas.clientHeight);
      context.fillStyle = colour("muted");
      context.fillText(
        clock === "00:00" || step >= 86400000 ? date.toDateString().slice(0, 10) : clock,
        x + 4,
        CLOCK_HEIGHT / 2,
      );
    }
  }

  paint() {
    const { recording, strips, canvas, drag } = this;
    const { start: from, end: to, trend, gaps } = recording;
    const stripHeight = parseFloat(getComputedStyle(canvas).getPropertyValue("--strip"));
    const height = CLOCK_HEIGHT + strips.length * stripHeight;
    const { context, width } = beginDrawing(canvas, height);
    const brush = { context, colour: readPalette(), scale: { from, to, width } };
    const xOf = (/** @type {number} */ time) => Math.floor(((time - from) / (to - from)) * width);
    if (width === 0 || to <= from) return;

    this.paintAxis(brush);
    const names = strips.map(({ title, colour, values, format }, index) => {
      const most = Array.from(values).reduce((a, b) => Math.max(a, b));
      context.fillStyle = brush.colour(colour);
      trend.start.forEach((start, row) => {
        const [x, bar] = [xOf(start), (values[row] / most) * (stripHeight - 3)];
        context.fillRect(
          x,
          CLOCK_HEIGHT + (index + 1) * stripHeight - bar,
          Math.max(1, xOf(start + trend.duration[row]) - x),
          bar,
        );
      });
      return element("p", {}, `${title} `, element("span", { className: "muted" }, `up to ${format(most)}`));
    });
    fill(byId("history-names"), names);

    gaps.start.forEach((start, i) => {
      const [x, length] = [xOf(start), Math.max(1, xOf(gaps.end[i]) - xOf(start))];
      context.fillStyle = brush.colour("line");
      context.fillRect(x, CLOCK_HEIGHT, length, height);
      context.fillStyle = brush.colour("muted");
      if (length > 90) context.fillText("not recorded", x + 6, height / 2);
    });
    if (drag?.rows) paintRange(brush, this.rangeOf(drag.rows), height);
  }
}
