// How far chance may move a figure, and the digits that it leaves. report/analysis/chance.h explains it.
import { formatWeight, withDecimals, multiplesOf } from "./units.js";

/** @typedef {{unit: string}} Unit */

/** A change within this many errors, which is three standard errors, is noise. */
const NOISE_ERRORS = 1.5;

export const ERROR_MEANING = "± is how far chance may move a figure: twice its standard error";

/** @param {number} variance of a sum that no known total holds in place */
export function errorAlone(variance) {
  return Math.ceil(2 * Math.sqrt(variance));
}

/** Of all the weights that a view shares out. */
export class Chance {
  variance = 0;
  count = 0;

  /** @param {number} variance */
  add(variance) {
    this.variance += variance;
    this.count += Number(variance > 0);
  }

  /** @param {number} variance of a part */
  errorOf(variance) {
    if (variance <= 0 || !this.count) return 0;
    const rest = Math.max(this.variance - variance, 0) + this.variance / this.count;
    return errorAlone((variance * rest) / (variance + rest));
  }

  /** @param {number} variance of a part, which is then the whole for its own parts */
  within(variance) {
    return Object.assign(new Chance(), { variance, count: (this.count * variance) / (this.variance || 1) });
  }
}

/**
 * The change of a part in a diff, as report/analysis/diff.h judges it.
 * @param {import("./recording.js").Recording} recording
 * @param {number} sum of both sides
 * @param {number} before
 * @param {number} variance of both sides
 */
export function judgeChange({ diffSteps }, sum, before, variance) {
  const after = sum - before;
  const pooled = before * diffSteps[1] + after * diffSteps[0];
  const error = variance > 0 ? errorAlone(Math.max(variance, pooled)) : 0;
  return { before, after, change: after - before, error, isNoise: Math.abs(after - before) < NOISE_ERRORS * error };
}

/** @param {number} value gives 100 for 340 */
function firstPlace(value) {
  return 10 ** Math.floor(Math.log10(value));
}

/** @param {number} value */
function roundUp(value) {
  return value > 0 ? Math.ceil(value / firstPlace(value) - 1e-6) * firstPlace(value) : 0;
}

/**
 * "12.3%" if the error is under one point, else "12%".
 * @type {(part: number, whole: number, error: number) => string}
 */
export function roughShare(part, whole, error) {
  const percent = whole > 0 ? 100 * (part / whole) : 0;
  const decimals = Number(part > 0 && roundUp(whole > 0 ? (100 * error) / whole : 0) < 0.95);
  if (percent > 0 && percent <= (decimals ? 0.05 : 0.5)) return decimals ? "<0.1%" : "<1%";
  return `${withDecimals(percent, decimals)}%`;
}

/**
 * A time or a count, down to the first digit of its error.
 * @type {(weight: number, error: number, metric: Unit) => string}
 */
export function roughWeight(weight, error, metric) {
  if (error <= 0 || weight <= 0) return formatWeight(weight, metric);
  const first = firstPlace(weight);
  const place = Math.min(Math.max(firstPlace(roundUp(error)), first / 100), first);
  const value = Math.round(weight / place) * place;
  const units = multiplesOf(metric);
  const [unit, name] = units.find(([least]) => value >= least) ?? units[units.length - 1];
  return (value / unit).toFixed(Math.min(Math.max(Math.round(Math.log10(unit / place)), 0), 3)) + name;
}

/** @type {(change: number, error: number, metric: Unit) => string} */
export function roughChange(change, error, metric) {
  return ["−", "", "+"][Math.sign(change) + 1] + roughWeight(Math.abs(change), error, metric);
}

/**
 * An error in points of `whole`, rounded up: "±0.4". Nothing for a figure that has none.
 * @type {(error: number, whole: number) => string}
 */
export function errorPoints(error, whole) {
  const exact = Math.max(100 * Math.min(error / whole, 1), 0.1);
  const points = exact > 10 ? Math.ceil(exact) : roundUp(exact);
  return error > 0 ? `±${points.toFixed(Number(points < 0.95))}` : "";
}

/**
 * The same as a weight: "±30 ms".
 * @type {(error: number, metric: Unit) => string}
 */
export function errorMargin(error, metric) {
  const rounded = Math.round(roundUp(error));
  return error > 0 ? `±${roughWeight(rounded, rounded, metric)}` : "";
}

/**
 * "1.2 s (45% ±3)". A share of something that is itself uncertain has an error of its own.
 * @type {(weight: number, whole: number, error: number, metric: Unit, shareError?: number) => string}
 */
export function describePart(weight, whole, error, metric, shareError = error) {
  const share = `${roughShare(weight, whole, shareError)} ${errorPoints(shareError, whole)}`;
  return `${roughWeight(weight, error, metric)} (${share.trim()})`;
}

/**
 * "1.2 s → 1.9 s, +0.7 s ±0.3 s".
 * @type {(judged: ReturnType<typeof judgeChange>, metric: Unit) => string}
 */
export function describeChange({ before, after, change, error, isNoise }, metric) {
  const sides = `${roughWeight(before, error, metric)} → ${roughWeight(after, error, metric)}`;
  const verdict = isNoise ? ", which may be chance" : "";
  return `${sides}, ${roughChange(change, error, metric)} ${errorMargin(error, metric)}`.trim() + verdict;
}

/**
 * The total of a thread or process that was too brief for its own samples gets one digit.
 * @type {(weight: number, metric: Unit) => string}
 */
export function describeEstimate(weight, metric) {
  return `≈ ${roughWeight(weight, weight, metric)}`;
}
