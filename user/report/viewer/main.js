// The viewer. Data runs one way: the URL's fragment gives the state, the state gives a scene, and each part of the page
// shows the scene. A part changes nothing but the state.
import { calleeBranches, invertedBranches } from "./model/branches.js";
import { handleKey, setUpControls, showControls } from "./controls.js";
import { byId, element, hideTooltip } from "./dom.js";
import { showEndpoints } from "./endpoints.js";
import { FlameGraph } from "./flame.js";
import { focusOn } from "./model/focus.js";
import { matchFrames, methodKey } from "./model/frames.js";
import { showGraph } from "./graph.js";
import { showHeaps } from "./heap.js";
import { HistoryChart } from "./history.js";
import { readLink, writeLink } from "./model/link.js";
import { findMethod, firstStop, methodRows } from "./model/methods.js";
import { readRecording } from "./model/recording.js";
import { selectItems, totalOf } from "./model/select.js";
import { parseState, validState } from "./model/state.js";
import { showSummary, showWait } from "./summary.js";
import { showTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./model/tree.js";
import { holdersOf, listWaits, waitKey } from "./model/waits.js";

/**
 * @typedef {import("./model/state.js").State} State
 *
 * @typedef {object} Scene
 * @property {import("./model/recording.js").Recording} recording
 * @property {State} state
 * @property {string[]} lost what the link names and the page lacks
 * @property {{title: string, unit: string}} metric of the tree
 * @property {Tree} tree
 * @property {boolean[] | null} matches by frame, while there is a search
 * @property {import("./model/waits.js").Wait[]} waits
 * @property {import("./model/waits.js").Wait | undefined} wait the chosen one
 * @property {import("./model/select.js").Item[]} holders of the lock during it
 */

/** After a change to one of these, the path of a zoom means nothing, so it becomes the focus. */
const RESHAPING = ["view", "frames", "by", "lines", "fold", "wait"];

class Viewer {
  /** @param {import("./model/recording.js").Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.initial = validState(parseState(Object.entries(recording.initial)), recording);
    this.waits = recording.isSummed ? [] : listWaits(recording);
    /** @type {Map<string, {inputs: unknown[], value: unknown}>} */
    this.memos = new Map();
    /** @type {import("./model/state.js").Change} */
    this.change = (changes) => this.navigate(changes);
    this.scene = this.buildScene();
    this.flame = new FlameGraph(this.change);
    this.timeline = recording.isDiff || recording.isSummed ? null : new Timeline(this.scene, this.change);
  }

  start() {
    showSummary(this.recording);
    showHeaps(this.recording);
    if (this.recording.trend.start.length > 0) new HistoryChart(this.recording, () => this.scene.state.metric).start();
    showEndpoints(this.recording, this.change);
    setUpControls(this.recording, this.change);
    const parts = this.timeline ? [this.timeline, this.flame] : [this.flame];
    addEventListener("keydown", (event) => handleKey(event, this.scene, this.change, parts));
    addEventListener("hashchange", () => this.show());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.show());
    this.show();
  }

  /**
   * Keeps a result until one of its inputs changes.
   * @template T
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => T} compute
   */
  remember(name, inputs, compute) {
    let memo = this.memos.get(name);
    if (!memo?.inputs.every((input, i) => input === inputs[i]))
      this.memos.set(name, (memo = { inputs, value: compute() }));
    return /** @type {T} */ (memo.value);
  }

  /**
   * What keeps the user's place through a change.
   * @param {Partial<State>} changes
   * @returns {Partial<State>}
   */
  carryOver(changes) {
    const { state, wait } = this.scene;
    const { zoom, root } = this.flame.shown ?? {};
    const changed = Object.entries(changes).filter(([key, value]) => value !== state[/** @type {keyof State} */ (key)]);
    if (!changed.some(([key]) => RESHAPING.includes(key))) return {};
    const focuses = zoom?.parent && !wait && !changes.wait;
    const method = root?.frame ? { method: methodKey(root.tree.frames[root.frame]) } : {};
    return { zoom: "", open: "", ...method, ...(focuses ? focusOn(state, zoom) : {}) };
  }

  /**
   * A search is one step of the browser's history, however many keys it took.
   * @param {Partial<State>} changes
   */
  navigate(changes) {
    const fragment = writeLink(
      { ...this.scene.state, ...this.carryOver(changes), ...changes },
      this.initial,
      this.recording,
    );
    if (fragment === (location.hash || "#")) return;
    const step = changes.search ? "search" : null;
    history[step && step === history.state ? "replaceState" : "pushState"](step, "", fragment);
    this.show();
  }

  /** @returns {Scene} */
  buildScene() {
    const { recording, waits } = this;
    const link = readLink(location.hash, this.initial, recording);
    const state = validState(link.state, recording);
    const wait = this.remember("wait", [state.wait], () =>
      waits.find((one) => state.wait && waitKey(one) === state.wait),
    );
    const holders = this.remember("holders", [wait], () => (wait ? holdersOf(recording, wait) : []));
    const inputs = [wait, state.metric, ...filtersOf(state), state.frames, state.lines, state.fold, state.by];
    const tree = this.remember("tree", inputs, () =>
      wait
        ? new Tree(recording, (visit) => holders.forEach((item) => visit(item, 0, 0)), { ...state, by: "thread" })
        : new Tree(recording, selectItems(recording, state), state),
    );
    const matches = state.search ? matchFrames(tree.frames, state.search) : null;
    const chosen = recording.metrics.find(({ name }) => name === state.metric);
    const title = wait?.holder === undefined ? "holder of the GVL" : "holder of the lock";
    const metric = wait || !chosen ? { title, unit: "nanoseconds" } : chosen;
    return { recording, state, lost: link.lost, metric, tree, matches, waits, wait, holders };
  }

  show() {
    const scene = (this.scene = this.buildScene());
    const { recording, state } = scene;
    const totals = this.remember("totals", filtersOf(state), () =>
      recording.metrics.map(({ name }) => totalOf(recording, { ...state, metric: name })),
    );
    hideTooltip();
    showControls(scene, totals, this.change);
    showWait(scene);
    this.timeline?.show(scene);
    this.showView(scene);
  }

  /** @param {Scene} scene */
  showEmpty({ recording, state, metric, wait }) {
    const hasWall = !wait && totalOf(recording, { ...state, metric: "wall" }).weight > 0;
    const toWall = element(
      "button",
      { onclick: () => this.change({ metric: "wall" }) },
      "Show wall time, with its waits",
    );
    byId("empty").replaceChildren(`Nothing to show: no ${metric.title} was seen here. `, hasWall ? toWall : "");
  }

  /** @param {Scene} scene */
  showView(scene) {
    const { tree, state } = scene;
    const view = tree.total[0] > 0 ? state.view : "empty";
    const rows = () => this.remember("rows", [tree], () => methodRows(tree));
    for (const id of ["empty", "methods", "graph"]) byId(id).hidden = view !== id;
    byId("status").textContent = "";

    let root = null;
    if (view === "empty") {
      this.showEmpty(scene);
    } else if (view === "methods") {
      showTable(scene, rows(), this.change);
    } else if (view === "graph") {
      const row = findMethod(tree, rows(), state.method) ?? firstStop(tree, rows());
      showGraph(scene, row, this.change);
      root = this.remember("root", [tree, row], () => calleeBranches(tree, row.frame));
    } else {
      root = this.remember("root", [tree, view], () =>
        view === "flame" ? calleeBranches(tree, 0) : invertedBranches(tree),
      );
    }
    this.flame.show(scene, root);
  }
}

/** @param {State} state */
function filtersOf({ process, thread, label, from, to, focus, group }) {
  return [process, thread, label, from, to, focus, group];
}

let advice = "The file may be cut short, or the browser too old.";
try {
  const recording = await readRecording(byId("recording").textContent ?? "");
  advice = "Try the link without the part from its #.";
  new Viewer(recording).start();
  document.body.dataset.ready = "";
} catch (error) {
  byId("subtitle").textContent = `Cannot show this profile. ${advice} (${error})`;
  throw error;
}
