// The viewer. Data runs one way: the URL's fragment gives the state, the state gives a scene, and each part of the page
// shows the scene. A part changes nothing but the state.
import { calleeBranches, invertedBranches } from "./model/branches.js";
import { handleKey, setUpControls, showControls } from "./controls.js";
import { byId, hideTooltip } from "./dom.js";
import { showEndpoints } from "./endpoints.js";
import { FlameGraph } from "./flame.js";
import { frameKey, matchFrames } from "./model/frames.js";
import { showGraph } from "./graph.js";
import { showHeaps } from "./heap.js";
import { firstStop, methodRows } from "./model/methods.js";
import { readRecording } from "./model/recording.js";
import { selectItems, totalOf } from "./model/select.js";
import { parseState, stateFragment, validState } from "./model/state.js";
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
 * @property {{title: string, unit: string}} metric of the tree
 * @property {Tree} tree
 * @property {boolean[] | null} matches by frame, while there is a search
 * @property {import("./model/waits.js").Wait[]} waits
 * @property {import("./model/waits.js").Wait | undefined} wait the chosen one
 * @property {import("./model/select.js").Item[]} holders of the lock during it
 */

/** After a change to one of these, the path of a zoom means nothing. */
const RESHAPING = ["view", "frames", "by", "lines", "fold", "wait"];

class Viewer {
  /** @param {import("./model/recording.js").Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.initial = validState(parseState(Object.entries(recording.initial)), recording);
    this.waits = listWaits(recording);
    /** @type {Map<string, {inputs: unknown[], value: unknown}>} */
    this.memos = new Map();
    /** @type {import("./model/state.js").Change} */
    this.change = (changes, options) => this.navigate(changes, options?.replace ?? false);
    this.scene = this.buildScene();
    this.flame = new FlameGraph(this.change);
    this.timeline = recording.isDiff ? null : new Timeline(this.scene, this.change);
  }

  start() {
    showSummary(this.recording);
    showHeaps(this.recording);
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
   * @param {Partial<State>} changes
   * @param {boolean} replace
   */
  navigate(changes, replace) {
    const { state } = this.scene;
    const reshapes = Object.entries(changes).some(
      ([key, value]) => RESHAPING.includes(key) && value !== state[/** @type {keyof State} */ (key)],
    );
    const fragment = stateFragment({ ...state, ...(reshapes ? { zoom: "" } : {}), ...changes }, this.initial);
    if (fragment === (location.hash || "#")) return;
    history[replace ? "replaceState" : "pushState"](null, "", fragment);
    this.show();
  }

  /** @returns {Scene} */
  buildScene() {
    const { recording, waits } = this;
    const state = validState(parseState(new URLSearchParams(location.hash.slice(1)), this.initial), recording);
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
    return { recording, state, metric, tree, matches, waits, wait, holders };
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
  showView(scene) {
    const { tree, state } = scene;
    const view = tree.total[0] > 0 ? state.view : "empty";
    const rows = () => this.remember("rows", [tree], () => methodRows(tree));
    for (const id of ["empty", "methods", "graph"]) byId(id).hidden = view !== id;
    byId("status").textContent = "";

    let root = null;
    if (view === "empty") {
      byId("empty").textContent = `Nothing to show: no ${scene.metric.title} was seen here.`;
    } else if (view === "methods") {
      showTable(scene, rows(), this.change);
    } else if (view === "graph") {
      const row = rows().find(({ frame }) => frameKey(tree.frames[frame]) === state.method) ?? firstStop(tree, rows());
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
function filtersOf({ process, thread, label, from, to }) {
  return [process, thread, label, from, to];
}

try {
  new Viewer(await readRecording(byId("recording").textContent ?? "")).start();
  document.body.dataset.ready = "";
} catch (error) {
  byId("subtitle").textContent =
    `Cannot show this profile: ${error}. The file may be cut short, or the browser too old.`;
  throw error;
}
