// Waits for the GVL, a Mutex or a Monitor, and what held the lock during one.
import { ThreadState } from "./recording.js";
import { selectItems, shareWithin, varianceOf } from "./select.js";
import { formatTime } from "./units.js";

/**
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {import("./select.js").Item} Item
 * @typedef {"exact" | "bound" | "rough" | "unknown"} Length what the time from a wait's start to its end says of its length
 * @typedef {{thread: number, lock: number, stack: number, start: number, end: number, length: Length, holder?: number}} Wait
 *   `holder` is the thread that held a Mutex or Monitor, or -1. A wait for the GVL has none
 * @typedef {{thread: number, start: number, end: number}} Stretch part of a wait; thread -1 if no hold is known
 */

/**
 * Every wait, by start: the recording's intervals, and the spans of waiting that touch none. A span is the weight of
 * samples, which may have met many short waits, so its length is not that of a wait.
 * @param {Recording} recording
 */
export function listWaits({ gvl, spans, threads, processes }) {
  /** @type {(events: typeof gvl | typeof spans, i: number, length: Length) => Wait} */
  const waitAt = ({ thread, lock, stack, start, duration }, i, length) => {
    return { thread: thread[i], lock: lock[i], stack: stack[i], start: start[i], end: start[i] + duration[i], length };
  };
  const measured = threads.map(() => /** @type {Wait[]} */ ([]));
  gvl.thread.forEach((thread, i) => {
    if (gvl.isWait[i]) measured[thread].push(waitAt(gvl, i, processes[threads[thread].process].waitLength));
  });
  const waits = measured.flat();
  const passed = new Int32Array(threads.length);
  spans.thread.forEach((thread, i) => {
    if (spans.lockWait[i] > 0) waits.push({ ...waitAt(spans, i, "unknown"), holder: spans.holder[i] });
    if (spans.state[i] !== ThreadState.gvlWait || spans.duration[i] === 0) return;
    const seen = waitAt(spans, i, "unknown");
    while (measured[thread][passed[thread]]?.end <= seen.start) passed[thread]++;
    if (!(measured[thread][passed[thread]]?.start < seen.end)) waits.push(seen);
  });
  return waits.sort((a, b) => a.start - b.start);
}

/**
 * What may be said of a wait: "waited at least 20.0 ms for the GVL".
 * @param {Wait} wait
 */
export function describeWait({ start, end, length, holder }) {
  if (holder !== undefined) return "was seen waiting for a lock";
  if (length === "unknown") return "was seen waiting for the GVL";
  return `waited ${{ exact: "", bound: "at least ", rough: "about " }[length]}${formatTime(end - start)} for the GVL`;
}

/**
 * The longest first, and those of unknown length last.
 * @param {Wait} a
 * @param {Wait} b
 */
function compareWaits(a, b) {
  return Number(a.length === "unknown") - Number(b.length === "unknown") || b.end - b.start - (a.end - a.start);
}

/**
 * The waits for the GVL that pass the filters, the longest first. One has the labels and the stack of its middle.
 * @param {Recording} recording
 * @param {import("./state.js").State} state
 * @param {Wait[]} waits
 */
export function rankWaits(recording, state, waits) {
  const kept = recording.threads.map(() => /** @type {number[][]} */ ([]));
  const byStack = state.label || state.focus || state.group;
  if (byStack)
    selectItems(recording, { ...state, metric: "wall", to: 0 })(({ thread }, start, end) =>
      kept[thread].push([start, end]),
    );
  const passed = new Int32Array(kept.length);
  const passes = (/** @type {Wait} */ { thread, start, end }) => {
    while (kept[thread][passed[thread]]?.[1] <= (start + end) / 2) passed[thread]++;
    return (
      [-1, thread].includes(state.thread) &&
      [-1, recording.threads[thread].process].includes(state.process) &&
      (!state.to || (end > state.from && start < state.to)) &&
      (!byStack || kept[thread][passed[thread]]?.[0] <= (start + end) / 2)
    );
  };
  return waits.filter((wait) => wait.holder === undefined && passes(wait)).sort(compareWaits);
}

/** @param {Wait} wait */
export function waitKey(wait) {
  return `${wait.thread}.${wait.start}`;
}

/**
 * Cuts a wait at the holds that were recorded.
 * @param {Recording["gvl"]} gvl
 * @param {Wait} wait
 * @param {(thread: number, lock: number) => boolean} isRival
 */
function stretchesOf(gvl, wait, isRival) {
  /** @type {Stretch[]} */
  const stretches = [];
  let at = wait.start;
  for (let i = 0; i < gvl.start.length && gvl.start[i] < wait.end; i++) {
    const start = Math.max(at, gvl.start[i]);
    const end = Math.min(wait.end, gvl.start[i] + gvl.duration[i]);
    if (gvl.isWait[i] || end <= start || !isRival(gvl.thread[i], gvl.lock[i])) continue;
    stretches.push({ thread: -1, start: at, end: start }, { thread: gvl.thread[i], start, end });
    at = end;
  }
  stretches.push({ thread: -1, start: at, end: wait.end });
  return stretches.filter(({ start, end }) => end > start);
}

/**
 * Where the holder of a Mutex or Monitor was blamed meanwhile.
 * @param {Recording["spans"]} spans
 * @param {Wait} wait
 * @param {number} thread
 * @returns {Item[]}
 */
function blamedDuring(spans, { start, end }, thread) {
  /** @type {Item[]} */
  const items = [];
  for (let i = 0; i < spans.start.length && spans.start[i] < end; i++) {
    if (spans.thread[i] !== thread || !spans.lockBlame[i]) continue;
    const share = shareWithin(spans.start[i], spans.start[i] + spans.duration[i], start, end);
    const weight = share * (spans.duration[i] || spans.lockBlame[i]);
    const variance = varianceOf(weight, spans.chance[i], share);
    if (weight > 0) items.push({ thread, stack: spans.stack[i], labels: spans.labels[i], wait: 0, weight, variance });
  }
  if (thread >= 0 && items.length === 0)
    return [{ thread, stack: 0, labels: 0, wait: 0, weight: end - start, variance: 0 }];
  const scale = (end - start) / items.reduce((sum, { weight }) => sum + weight, 0);
  return items.map((item) => ({ ...item, weight: item.weight * scale, variance: item.variance * scale ** 2 }));
}

/**
 * The stacks that held the lock during a wait, weighed by for how long. A recorded hold says which thread, and the
 * spans say where that thread was. Between recorded holds the spans say both. What neither saw is left out.
 * @param {Recording} recording
 * @param {Wait} wait
 * @returns {Item[]}
 */
export function holdersOf({ gvl, spans, threads }, wait) {
  if (wait.holder !== undefined) return blamedDuring(spans, wait, wait.holder);
  const isRival = (/** @type {number} */ thread, /** @type {number} */ lock) =>
    thread !== wait.thread && lock === wait.lock && threads[thread].process === threads[wait.thread].process;
  const heldIn = (/** @type {number} */ i, /** @type {Stretch} */ { start, end }) =>
    spans.held[i] * shareWithin(spans.start[i], spans.start[i] + spans.duration[i], start, end);

  /** @type {number[]} */
  const holding = [];
  for (let i = 0; i < spans.start.length && spans.start[i] < wait.end; i++) {
    if (spans.duration[i] > 0 && heldIn(i, wait) > 0 && isRival(spans.thread[i], spans.lock[i])) holding.push(i);
  }
  return stretchesOf(gvl, wait, isRival).flatMap((stretch) => {
    const length = stretch.end - stretch.start;
    const isKnown = stretch.thread >= 0;
    const seen = holding.filter((i) => heldIn(i, stretch) > 0 && (!isKnown || spans.thread[i] === stretch.thread));
    if (seen.length === 0)
      return isKnown ? [{ thread: stretch.thread, stack: 0, labels: 0, wait: 0, weight: length, variance: 0 }] : [];

    const sum = seen.reduce((total, i) => total + heldIn(i, stretch), 0);
    const scale = isKnown || sum > length ? length / sum : 1;
    return seen.map((i) => {
      const weight = heldIn(i, stretch) * scale;
      const variance = varianceOf(weight, spans.chance[i], heldIn(i, stretch) / spans.held[i]);
      return { thread: spans.thread[i], stack: spans.stack[i], labels: spans.labels[i], wait: 0, weight, variance };
    });
  });
}
