// Figures as text.

/**
 * 1,234,567. The first call of toLocaleString would load the browser's locale data, and delay the first drawing.
 * @param {number} value
 */
function wholeNumber(value) {
  return `${Math.round(value)}`.replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} value */
function threeDigits(value) {
  if (value >= 99.95) return wholeNumber(value);
  return value.toFixed(value >= 9.995 ? 1 : 2);
}

/** @param {number} time in nanoseconds */
export function formatTime(time) {
  if (time === 0) return "0 s";
  if (time >= 999.5e6) return `${threeDigits(time / 1e9)} s`;
  return time >= 999.5e3 ? `${threeDigits(time / 1e6)} ms` : `${threeDigits(time / 1e3)} µs`;
}

/**
 * @param {number} weight
 * @param {{isTime: boolean}} metric
 */
export function formatWeight(weight, metric) {
  if (metric.isTime) return formatTime(weight);
  return weight >= 1e6 ? `${threeDigits(weight / 1e6)} M` : wholeNumber(weight);
}

/**
 * @param {number} change
 * @param {{isTime: boolean}} metric
 */
export function formatChange(change, metric) {
  return ["−", "", "+"][Math.sign(change) + 1] + formatWeight(Math.abs(change), metric);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * A moment, with the digits that it takes to tell it from one `step` later.
 * @param {number} time
 * @param {number} step
 */
export function formatMoment(time, step) {
  const digits = Math.min(6, Math.max(0, Math.ceil(-Math.log10(step / 1e9) - 1e-9)));
  return `${(time / 1e9).toFixed(digits)} s`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${wholeNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}
