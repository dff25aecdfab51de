// Picks the samples and spans that pass the filters, as profile_load does for `report`.
import { Chance, errorAlone } from "./chance.js";
import { focusOf } from "./focus.js";

/**
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {import("./state.js").State} State
 * @typedef {{stack: number, thread: number, labels: number, wait: number, weight: number, variance: number}} Item
 * @typedef {(item: Item, start: number, end: number) => void} Visit the item is lent for the call only
 * @typedef {(visit: Visit) => void} Items
 */

/** @type {Record<string, "duration" | "wait" | "blame" | "lockWait" | "lockBlame" | "fiberWait" | undefined>} */
const SPAN_WEIGHTS = {
  wall: "duration",
  "gvl-wait": "wait",
  "gvl-blame": "blame",
  "lock-wait": "lockWait",
  "lock-blame": "lockBlame",
  "fiber-wait": "fiberWait",
};

/**
 * @param {Recording} recording
 * @param {State} state
 * @returns {(item: Item) => boolean}
 */
function itemFilter(recording, state) {
  const threads = recording.threads.map(
    ({ process }, id) => (state.process < 0 || state.process === process) && (state.thread < 0 || state.thread === id),
  );
  const labels = recording.labelSets.map((set) => !state.label || set.some((pair) => pair.join("=") === state.label));
  const focus = state.focus || state.group ? focusOf(recording, state) : undefined;
  return (item) => item.weight > 0 && threads[item.thread] && labels[item.labels] && (!focus || focus.passes(item));
}

/**
 * How much of a span lies in a range, from 0 to 1. One without duration is a moment.
 * @param {number} start
 * @param {number} end
 * @param {number} from
 * @param {number} to
 */
export function shareWithin(start, end, from, to) {
  if (start === end) return start >= from && start < to ? 1 : 0;
  return Math.max(0, Math.min(end, to) - Math.max(start, from)) / (end - start);
}

/**
 * @param {number} weight of a part of an event
 * @param {number} chance of the whole event
 * @param {number} share of the part, which rests on at least one observation
 */
export function varianceOf(weight, chance, share) {
  return chance && (weight * weight * chance) / Math.max(share, Math.min(chance, 1));
}

/**
 * @param {Recording} recording
 * @param {State} state
 * @returns {Items}
 */
export function selectItems(recording, state) {
  const passes = itemFilter(recording, state);
  const [from, to] = state.to ? [state.from, state.to] : [-Infinity, Infinity];
  const { samples, spans } = recording;
  const column = recording.isDiff ? undefined : SPAN_WEIGHTS[state.metric];
  const metric = recording.metrics.findIndex(({ name }) => name === state.metric);
  const [events, starts, weights] = column
    ? [spans, spans.start, spans[column]]
    : [samples, samples.time, samples.weight];

  return (visit) => {
    const item = { stack: 0, thread: 0, labels: 0, wait: 0, weight: 0, variance: 0 };
    for (let i = 0; i < starts.length && starts[i] < to; i++) {
      if (!column && samples.metric[i] !== metric) continue;
      const end = starts[i] + (column ? spans.duration[i] : 0);
      item.stack = events.stack[i];
      item.thread = events.thread[i];
      item.labels = events.labels[i];
      item.wait = column ? spans.waitsFor[i] : 0;
      const share = shareWithin(starts[i], end, from, to);
      item.weight = weights[i] * share;
      item.variance = varianceOf(item.weight, events.chance[i], share);
      if (passes(item)) visit(item, starts[i], end);
    }
  };
}

/**
 * The total of a metric under the filters. A process's is known, and so is its wall time within a range. Samples share
 * out the rest. Nothing holds in place a sampled total of waits, or what a filter of `report` has left.
 * @param {Recording} recording
 * @param {State} state
 */
export function totalOf(recording, state) {
  let [weight, variance] = [0, 0];
  selectItems(
    recording,
    state,
  )((item) => {
    weight += item.weight;
    variance += item.variance;
  });
  const isSampled = state.metric.startsWith("gvl")
    ? recording.processes.some((one) => one.waitLength !== "exact")
    : /^(lock|fiber)-/.test(state.metric);
  if (isSampled || (recording.isPartial && state.metric !== "wall")) return { weight, error: errorAlone(variance) };

  const whole = new Chance();
  if (state.label || state.focus || state.group || (state.to && state.metric !== "wall"))
    selectItems(recording, { ...state, label: "", focus: "", group: "", to: 0 })((item) => whole.add(item.variance));
  return { weight, error: whole.errorOf(variance) };
}
