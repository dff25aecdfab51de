// The timeline on the page. The overview always shows the whole recording, and the lanes the chosen range.
import { beginDrawing, byId, element, fill, hideTooltip, readPalette, showTooltip, swatch, typedById } from "./dom.js";
import { paintSlowRequests, slowRequestsOf } from "./endpoints.js";
import { LANE_HEIGHT, STATE_LOOKS, buildLanes } from "./lanes.js";
import { paintOverview, paintRange } from "./overview.js";
import { shownRange } from "./model/state.js";
import { formatCount, formatMoment, formatTime } from "./model/units.js";
import { describeWait, rankWaits, waitKey } from "./model/waits.js";

/** @typedef {{from: number, to: number}} Range */

const LEAST_DRAG = 4; // pixels
const SHORTEST_RANGE = 100e3;

export class Timeline {
  /**
   * @param {import("./main.js").Scene} scene
   * @param {import("./model/state.js").Change} change
   */
  constructor(scene, change) {
    this.scene = scene;
    this.change = change;
    this.all = buildLanes(scene.recording);
    this.lanes = this.all.lanes;
    this.whole = { from: scene.recording.start, to: scene.recording.end };
    this.scroller = byId("lanes");
    this.canvas = typedById("lane-canvas", HTMLCanvasElement);
    this.overview = typedById("overview", HTMLCanvasElement);
    /** @type {{canvas: HTMLCanvasElement, x: number, range: Range | null} | null} */
    this.drag = null;
    /** The range among whose waits the keys step. Each step chooses another. */
    this.searched = { from: 0, to: 0 };

    this.watchPointer(this.overview, () => this.whole);
    this.watchPointer(this.canvas, () => this.range);
    this.scroller.addEventListener("scroll", () => this.paintLanes());
    new ResizeObserver(() => this.paint()).observe(this.scroller);
    byId("whole-range").onclick = () => this.press("0");
    byId("longest-wait").onclick = () => this.press("w");
    byId("longest-wait").hidden = scene.waits.every((wait) => wait.holder !== undefined);
    this.showLegend();
  }

  get range() {
    return shownRange(this.scene.state, this.scene.recording);
  }

  showLegend() {
    const { spans, gc, threads } = this.scene.recording;
    const looks = STATE_LOOKS.filter((_, state) => state === 0 || spans.state.includes(state));
    const entries = looks.map(({ colour, title }) => element("li", {}, swatch(colour), title));
    if (gc.start.length > 0)
      entries.push(
        element("li", { id: "gc-legend" }, element("b", {}, "╻"), " minor ", element("b", {}, "◆"), " major"),
      );
    fill(byId("state-legend"), entries);
    const idle = threads.filter((thread) => thread.isIdle).length;
    byId("idle-text").textContent = formatCount(idle, "idle thread");
    /** @type {HTMLElement} */ (byId("idle").parentElement).hidden = idle === 0;
  }

  /** @param {import("./main.js").Scene} scene */
  show(scene) {
    this.scene = scene;
    const { state, recording, wait } = scene;
    const { from, to } = this.range;
    const isHidden = (/** @type {number} */ thread) =>
      recording.threads[thread]?.isIdle && !state.idle && thread !== state.thread && thread !== wait?.thread;
    this.lanes = this.all.lanes.filter((lane) => [-1, lane.process].includes(state.process) && !isHidden(lane.thread));
    fill(
      byId("lane-names"),
      this.lanes.map((lane, i) => this.laneName(lane, lane.process !== this.lanes[i - 1]?.process)),
    );

    const ends = [from, to].map((time) => formatMoment(time, (to - from) / 100));
    byId("range").textContent = state.to
      ? `${ends.join(" to ")} (${formatTime(to - from)})`
      : "drag to narrow every view";
    byId("overview-name").textContent =
      `${recording.metrics.find(({ name }) => name === state.metric)?.title} over time`;
    typedById("whole-range", HTMLButtonElement).disabled = !state.to;
    if (wait)
      byId("lane-names").children[this.lanes.findIndex((lane) => lane.thread === wait.thread)]?.scrollIntoView({
        block: "nearest",
      });
    this.paint();
  }

  /**
   * @param {import("./lanes.js").Lane} lane
   * @param {boolean} isHead
   */
  laneName({ name, process, thread }, isHead) {
    const { state } = this.scene;
    if (!isHead && thread < 0) return element("div", { className: "muted" }, name);
    const isChosen = isHead ? state.process === process : state.thread === thread;
    const changes = isHead ? { process: isChosen ? -1 : process, thread: -1 } : { thread: isChosen ? -1 : thread };
    const button = element("button", {
      className: isHead ? "process" : "",
      title: `${name}\nClick to show only this`,
      value: `${process}.${thread}`,
      ariaPressed: String(isChosen),
      onclick: () => this.change({ ...changes, wait: "" }),
    });
    button.append(isHead ? "" : swatch(this.all.colours.get(thread) ?? "idle"), name);
    return button;
  }

  paint() {
    this.paintOverview();
    this.paintLanes();
  }

  paintOverview() {
    const { overview, scene, drag } = this;
    paintOverview(overview, scene);
    const range = (drag?.canvas === overview && drag.range) || (scene.state.to && this.range);
    const context = /** @type {CanvasRenderingContext2D} */ (overview.getContext("2d"));
    const scale = { ...this.whole, width: overview.clientWidth };
    if (range) paintRange({ context, colour: readPalette(), scale }, range, overview.clientHeight);
  }

  paintLanes() {
    const { scroller, canvas, drag, lanes } = this;
    canvas.style.height = "0";
    const { context, width } = beginDrawing(canvas, scroller.clientHeight);
    const brush = { context, colour: readPalette(), scale: { ...this.range, width } };
    const topOf = (/** @type {number} */ index) => index * LANE_HEIGHT - Math.round(scroller.scrollTop);
    lanes.forEach((lane, index) => {
      if (topOf(index) <= -LANE_HEIGHT || topOf(index) >= scroller.clientHeight) return;
      context.save();
      context.translate(0, topOf(index));
      lane.paint(brush);
      paintSlowRequests(brush, slowRequestsOf(this.scene.recording, lane.thread));
      context.restore();
    });

    const { wait } = this.scene;
    if (drag?.canvas === canvas && drag.range) {
      paintRange(brush, drag.range, scroller.clientHeight);
    } else if (wait) {
      const { from, to } = this.range;
      const top = topOf(lanes.findIndex((lane) => lane.thread === wait.thread));
      paintRange(brush, { from: wait.start, to: wait.end }, scroller.clientHeight);
      context.strokeStyle = brush.colour("text");
      context.lineWidth = 2;
      const pixels = width / (to - from);
      context.strokeRect((wait.start - from) * pixels, top + 1, (wait.end - wait.start) * pixels, LANE_HEIGHT - 2);
    }
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {() => Range} drawn
   */
  watchPointer(canvas, drawn) {
    const timeAt = (/** @type {number} */ x) => {
      const { from, to } = drawn();
      return from + (to - from) * Math.min(1, Math.max(0, x / canvas.clientWidth));
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { canvas, x: event.offsetX, range: null };
    });
    canvas.addEventListener("pointermove", (event) => {
      const { drag } = this;
      if (drag && (drag.range || Math.abs(event.offsetX - drag.x) >= LEAST_DRAG)) {
        drag.range = { from: timeAt(Math.min(drag.x, event.offsetX)), to: timeAt(Math.max(drag.x, event.offsetX)) };
        showTooltip(event, [formatTime(drag.range.to - drag.range.from)]);
        if (canvas === this.canvas) this.paintLanes();
        else this.paintOverview();
      } else if (canvas === this.canvas) {
        this.hover(event, timeAt(event.offsetX), timeAt(event.offsetX + 1));
      }
    });
    canvas.addEventListener("pointerup", (event) => {
      const { drag } = this;
      this.drag = null;
      if (drag?.range) {
        this.choose(drag.range);
      } else if (drag && canvas === this.canvas) {
        const wait = this.waitAt(event, timeAt(event.offsetX), timeAt(event.offsetX + 1));
        this.change({ wait: wait ? waitKey(wait) : "", zoom: wait ? "" : this.scene.state.zoom });
      }
    });
    canvas.addEventListener("pointercancel", () => {
      this.drag = null;
      this.paint();
    });
    canvas.addEventListener("pointerleave", hideTooltip);
  }

  /** @param {MouseEvent} event */
  laneAt(event) {
    return this.lanes.at(Math.max(0, (event.offsetY + this.scroller.scrollTop) / LANE_HEIGHT));
  }

  /**
   * The wait under the pointer, or else one that is a pixel or two away.
   * @type {(event: MouseEvent, from: number, to: number) => import("./model/waits.js").Wait | undefined}
   */
  waitAt(event, from, to) {
    const thread = this.laneAt(event)?.thread;
    const reach = 2 * (to - from);
    const near = this.scene.waits.filter(
      (wait) => wait.thread === thread && wait.start < to + reach && wait.end > from - reach,
    );
    return near.find((wait) => wait.start <= from && wait.end > from) ?? near[0];
  }

  /** @type {(event: MouseEvent, from: number, to: number) => void} */
  hover(event, from, to) {
    const lines = this.laneAt(event)?.describe(from, to) ?? [];
    const wait = this.waitAt(event, from, to);
    for (const request of slowRequestsOf(this.scene.recording, this.laneAt(event)?.thread)) {
      if (request.start < to && request.end > from)
        lines.push(`Request ${request.id}, one of the slowest of ${request.name}, took ${request.took}.`);
    }
    if (wait) lines.push(`It ${describeWait(wait)}. Click to see what held it.`);
    this.canvas.style.cursor = wait ? "pointer" : "";
    showTooltip(event, [...lines, `at ${formatMoment(from, Math.max(1, to - from))}`]);
  }

  /**
   * Narrows every view to a range, which is moved to lie within the recording.
   * @param {Range} range
   * @param {Partial<import("./model/state.js").State>} also
   */
  choose(range, also = { wait: "" }) {
    const { whole } = this;
    const length = Math.round(Math.max(SHORTEST_RANGE, range.to - range.from));
    const from = Math.round(Math.max(whole.from, Math.min(range.from, whole.to - length)));
    this.change({ ...(length < whole.to - whole.from ? { from, to: from + length } : { from: 0, to: 0 }), ...also });
  }

  /** @param {number} step 1 for the next shorter wait, -1 for the next longer */
  stepThroughWaits(step) {
    const { waits, wait: current, state, recording } = this.scene;
    if (!current) this.searched = { from: state.from, to: state.to };
    const ranked = rankWaits(recording, { ...state, ...this.searched }, waits);
    const wait = ranked[current ? ranked.indexOf(current) + step : 0];
    if (!wait) {
      byId("status").textContent = `There is no ${current ? "further " : ""}GVL wait in what is chosen.`;
      return;
    }
    const margin = 2 * (wait.end - wait.start);
    this.choose({ from: wait.start - margin, to: wait.end + margin }, { wait: waitKey(wait), zoom: "" });
  }

  /**
   * @param {string} key
   * @returns {boolean} whether it meant anything here
   */
  press(key) {
    const { from, to } = this.range;
    const quarter = (to - from) / 4;
    const pans = document.activeElement === this.scroller;
    if (key === "w" || key === "W") this.stepThroughWaits(key === "w" ? 1 : -1);
    else if (key === "0") this.choose(this.whole);
    else if (key === "+" || key === "=") this.choose({ from: from + quarter, to: to - quarter }, {});
    else if (key === "-") this.choose({ from: from - 2 * quarter, to: to + 2 * quarter }, {});
    else if (key === "ArrowLeft" && pans) this.choose({ from: from - quarter, to: to - quarter }, {});
    else if (key === "ArrowRight" && pans) this.choose({ from: from + quarter, to: to + quarter }, {});
    else return false;
    return true;
  }
}
