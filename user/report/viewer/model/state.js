// All that the user has chosen. It lives in the URL's fragment, so a link shows the same and Back undoes a step.

const GROUPING = /^(process|thread|cgroup|wait|gem|file|label:.+)$/;

const DEFAULT_STATE = {
  view: "flame",
  metric: "cpu",
  frames: "woven",
  by: "",
  lines: false,
  fold: false,
  chains: true,
  idle: false,
  process: -1,
  thread: -1,
  label: "",
  /** Nanoseconds; `to` 0 is the end. */
  from: 0,
  to: 0,
  /** A wait for the GVL or a lock, as thread.time. While it is set, the views show what held the lock. */
  wait: "",
  /** Paths of frames' keys, joined by ~. A stack must pass through the frames of each, in their order. */
  focus: "",
  /** Only one root of some grouping, as GROUPING NAME. */
  group: "",
  search: "",
  /** The chains that were opened: for each, the key of its first branch and its length. */
  open: "",
  /** The keys of the frames from the root, joined by dots. */
  zoom: "",
  /** The call graph's frame: the key of its method, and after a dot that of its call site. */
  method: "",
  sort: "",
};

/**
 * @typedef {typeof DEFAULT_STATE} State
 * @typedef {(changes: Partial<State>) => void} Change
 */

/**
 * Overrides `base` with the known keys of `entries`. What cannot be read is left as it was.
 * @param {Iterable<[string, string]>} entries
 * @param {State} base
 * @returns {State}
 */
export function parseState(entries, base = DEFAULT_STATE) {
  /** @type {Record<string, unknown>} */
  const state = { ...base };
  for (const [key, text] of entries) {
    if (typeof state[key] === "boolean") state[key] = text === "1";
    else if (typeof state[key] === "string") state[key] = text;
    else if (typeof state[key] === "number" && /^-?\d{1,18}$/.test(text)) state[key] = Number(text);
  }
  return /** @type {State} */ (state);
}

/**
 * A link may have been edited, or made for another recording.
 * @param {State} state
 * @param {import("./recording.js").Recording} recording
 * @returns {State}
 */
export function validState(state, recording) {
  const recorded = recording.metrics.filter((metric) => metric.isRecorded).map((metric) => metric.name);
  const views = ["flame", "inverted", "methods", ...(recording.isDiff ? [] : ["graph"])];
  const hasRange = !recording.isSummed && Math.min(state.to, recording.end) > Math.max(state.from, recording.start);
  return {
    ...state,
    view: views.includes(state.view) ? state.view : views[0],
    metric: recorded.includes(state.metric) ? state.metric : (recorded[0] ?? recording.metrics[0].name),
    frames: ["ruby", "all"].includes(state.frames) ? state.frames : "woven",
    by: !recording.isDiff && GROUPING.test(state.by) ? state.by : "",
    group: !recording.isDiff && GROUPING.test(state.group.split(" ")[0]) ? state.group : "",
    lines: state.lines && !recording.isDiff,
    process: recording.processes[state.process] ? state.process : -1,
    thread: recording.threads[state.thread] ? state.thread : -1,
    from: hasRange ? Math.max(state.from, recording.start) : 0,
    to: hasRange ? Math.min(state.to, recording.end) : 0,
  };
}

/**
 * @param {State} state
 * @param {import("./recording.js").Recording} recording
 */
export function shownRange(state, recording) {
  return state.to ? { from: state.from, to: state.to } : { from: recording.start, to: recording.end };
}
