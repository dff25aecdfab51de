// The switches, the filters and the keyboard. Each control has the id of its key in the state.
import { describeChange, describeEstimate, describePart } from "./model/chance.js";
import { errorMargin, judgeChange, roughWeight } from "./model/chance.js";
import { byId, element, fill, typedById } from "./dom.js";
import { focusOf } from "./model/focus.js";
import { ESTIMATED } from "./model/units.js";

/**
 * @typedef {import("./main.js").Scene} Scene
 * @typedef {import("./model/state.js").Change} Change
 * @typedef {import("./model/state.js").State} State
 */

/** A menu keeps the focus after a choice. It gets these, and the page gets the others. */
const MENU_KEYS = /^(Arrow.*|Page.*|Home|End|Enter| )$/;
const SWITCHES = /** @type {const} */ (["lines", "fold", "chains", "idle"]);
const MENUS = /** @type {const} */ (["frames", "by", "label", "process", "thread"]);

/**
 * @param {string} id
 * @param {[string | number, string][]} choices
 */
function fillMenu(id, choices) {
  fill(
    byId(id),
    choices.map(([value, text]) => new Option(text, String(value))),
  );
}

/**
 * @param {import("./model/recording.js").Recording} recording
 * @param {Change} change
 */
export function setUpControls(recording, change) {
  const pairs = recording.labelSets.flat();
  const labels = [...new Set(pairs.map((pair) => pair.join("=")))].sort();
  const groups = [
    "process",
    "thread",
    "cgroup",
    "wait",
    "gem",
    "file",
    ...new Set(pairs.map(([key]) => `label:${key}`)),
  ];
  /** @type {(value: string) => [string, string]} */
  const named = (value) => [value, value];
  fillMenu("label", [["", "All"], ...labels.map(named)]);
  fillMenu("by", [["", "None"], ...groups.map(named)]);
  /** @type {[number, string][]} */
  const processes = recording.processes.map(({ name }, id) => [id, name]);
  fillMenu("process", [[-1, "All"], ...processes]);
  /** @type {HTMLElement} */ (byId("label").parentElement).hidden = labels.length === 0;

  /** @type {Record<typeof MENUS[number], (value: string) => Partial<State>>} */
  const changes = {
    frames: (frames) => ({ frames }),
    by: (by) => ({ by }),
    label: (label) => ({ label, wait: "" }),
    process: (id) => ({ process: Number(id), thread: -1, wait: "" }),
    thread: (id) => ({ thread: Number(id), wait: "" }),
  };
  for (const id of MENUS) byId(id).onchange = () => change(changes[id](typedById(id, HTMLSelectElement).value));
  for (const id of SWITCHES) byId(id).onchange = () => change({ [id]: typedById(id, HTMLInputElement).checked });
  for (const button of byId("views").querySelectorAll("button")) button.onclick = () => change({ view: button.value });
  byId("search").oninput = () => change({ search: typedById("search", HTMLInputElement).value });
  byId("focus-clear").onclick = () => change({ focus: "", group: "" });
  byId("wait-close").onclick = () => change({ wait: "" });
  byId("help-button").onclick = () => typedById("help", HTMLDialogElement).showModal();
}

/**
 * @param {Scene} scene
 * @param {{weight: number, error: number}[]} totals of each metric, under the filters
 * @param {Change} change
 */
function showMetrics({ recording, state, wait }, totals, change) {
  const isEstimated = (recording.threads[state.thread] ?? recording.processes[state.process])?.isEstimated;
  const figure = (/** @type {number} */ i) => {
    const [{ weight, error }, metric] = [totals[i], recording.metrics[i]];
    if (!metric.isRecorded) return [element("b", {}, "–")];
    if (isEstimated && weight > 0) return [element("b", {}, describeEstimate(weight, metric))];
    return [
      element("b", {}, roughWeight(weight, error, metric)),
      " ",
      element("small", {}, errorMargin(error, metric)),
    ];
  };
  byId("estimated").hidden = !isEstimated;
  byId("estimated").textContent = ESTIMATED;
  const tiles = recording.metrics.map((one, i) =>
    element(
      "button",
      {
        hidden: !one.isRecorded && one.isExtra,
        value: one.name,
        title: one.isRecorded ? one.meaning : "Not recorded",
        disabled: !one.isRecorded,
        ariaPressed: String(one.name === state.metric && !wait),
        onclick: () => change({ metric: one.name, wait: "" }),
      },
      element("span", {}, one.title),
      ...figure(i),
    ),
  );
  fill(byId("metrics"), tiles);
}

/**
 * @param {Scene} scene
 * @param {{weight: number, error: number}[]} totals of each metric, under the filters
 * @param {Change} change
 */
export function showControls(scene, totals, change) {
  const { recording, state, tree, matches, metric } = scene;
  showMetrics(scene, totals, change);
  showFocus(scene);

  /** @type {[number, string][]} */
  const threads = recording.threads.map(({ name }, id) => [id, name]);
  fillMenu("thread", [
    [-1, "All"],
    ...threads.filter(([id]) => [-1, recording.threads[id].process].includes(state.process)),
  ]);
  for (const id of MENUS) typedById(id, HTMLSelectElement).value = String(state[id]);
  for (const id of SWITCHES) typedById(id, HTMLInputElement).checked = state[id];
  for (const button of byId("views").querySelectorAll("button"))
    button.ariaPressed = String(button.value === state.view);
  typedById("search", HTMLInputElement).value = state.search;

  const nodes = matches ? tree.outermost((frame) => matches[frame]) : [];
  const [total, before, variance] = [tree.total, tree.totalBefore, tree.totalVariance].map((weights) =>
    nodes.reduce((sum, node) => sum + weights[node], 0),
  );
  const matched = recording.isDiff
    ? describeChange(judgeChange(recording, total, before, variance), metric)
    : describePart(total, tree.total[0], tree.chance.errorOf(variance), metric);
  byId("matched").textContent = matches ? matched : "";
}

/** @param {Scene} scene */
function showFocus({ recording, state, wait, lost }) {
  const names = wait ? [] : focusOf(recording, state).names;
  byId("focus").hidden = names.length === 0 && lost.length === 0;
  byId("focus-clear").hidden = names.length === 0;
  fill(byId("focus-text"), [
    ...lost.map((what) => element("span", {}, `The link's ${what} is not in this page. `)),
    ...names.map((name, i) => element("span", {}, i ? " and " : "Only the part of ", element("strong", {}, name))),
  ]);
}

/**
 * What a key changes, if anything.
 * @param {string} key
 * @param {Scene} scene
 * @returns {Partial<State> | undefined}
 */
function changeForKey(key, { state, recording }) {
  const after = (/** @type {string[]} */ list, /** @type {string} */ now) =>
    list[(list.indexOf(now) + 1) % list.length];
  const recorded = recording.metrics.filter((metric) => metric.isRecorded).map((metric) => metric.name);
  const undone = /** @type {const} */ (["search", "zoom", "wait"]).find((name) => state[name]);
  /** @type {Record<string, Partial<State>>} */
  const changes = {
    1: { view: "flame" },
    2: { view: "inverted" },
    3: { view: "methods" },
    4: { view: "graph" },
    m: { metric: after(recorded, state.metric), wait: "" },
    f: { frames: after(["ruby", "woven", "all"], state.frames) },
    l: { lines: !state.lines },
    g: { fold: !state.fold },
    c: { chains: !state.chains },
    Escape: undone ? { [undone]: "" } : state.focus || state.group ? { focus: "", group: "" } : { from: 0, to: 0 },
  };
  return recording.isDiff && ["4", "m", "l"].includes(key) ? undefined : changes[key];
}

/**
 * @param {KeyboardEvent} event
 * @param {Scene} scene
 * @param {Change} change
 * @param {{press: (key: string) => boolean}[]} parts the first to know a key takes it
 */
export function handleKey(event, scene, change, parts) {
  const { key, target } = event;
  const help = typedById("help", HTMLDialogElement);
  if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
  if (target instanceof HTMLSelectElement && MENU_KEYS.test(key)) return;
  if (target === byId("search")) {
    if (key !== "Enter" && key !== "Escape") return;
    byId("search").blur();
    if (key === "Escape") change({ search: "" });
  } else if (key === "Enter" && target instanceof Element && target.matches("button, summary")) {
    return;
  } else if (key === "/") {
    typedById("search", HTMLInputElement).select();
    byId("search").focus();
  } else if (key === "t") {
    byId("timeline").toggleAttribute("open");
  } else if (key === "?") {
    help.showModal();
  } else if (parts.some((part) => part.press(key))) {
    // Enter should now zoom, not press the button that was clicked last.
    if (key.startsWith("Arrow") && target !== byId("lanes")) byId("flame").focus();
  } else {
    const changes = changeForKey(key, scene);
    if (!changes) return;
    change(changes);
  }
  event.preventDefault();
}
