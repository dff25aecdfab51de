// Figures as text.

export const ESTIMATED = "Too brief for its own samples: its figures are right only when summed with others like it.";

/**
 * 1,234,567. The first call of toLocaleString would load the browser's locale data, and delay the first drawing.
 * @param {number} value
 */
function wholeNumber(value) {
  return withDecimals(value, 0).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * As printf has it, which rounds an exact tie to the even digit. Equal samples make ties common.
 * @param {number} value 0 or more
 * @param {number} decimals
 */
export function withDecimals(value, decimals) {
  const scaled = value * 10 ** decimals;
  const goesDown = scaled % 2 === 0.5 && Number.isInteger(value * 2 ** (decimals + 1));
  return (goesDown ? Math.floor(scaled) / 10 ** decimals : value).toFixed(decimals);
}

/** @param {number} value */
function threeDigits(value) {
  if (value >= 99.95) return wholeNumber(value);
  return withDecimals(value, value >= 9.995 ? 1 : 2);
}

/** @param {number} time in nanoseconds */
export function formatTime(time) {
  if (time === 0) return "0 s";
  if (time >= 999.5e6) return `${threeDigits(time / 1e9)} s`;
  return time >= 999.5e3 ? `${threeDigits(time / 1e6)} ms` : `${threeDigits(time / 1e3)} µs`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  let unit = 0;
  while (bytes / 1000 ** unit >= 999.5 && unit < 4) unit++;
  return `${unit ? threeDigits(bytes / 1000 ** unit) : wholeNumber(bytes)} ${["B", "kB", "MB", "GB", "TB"][unit]}`;
}

/**
 * The sizes in which a unit is shown, falling, each with its suffix.
 * @param {{unit: string}} metric
 * @returns {[number, string][]}
 */
export function multiplesOf({ unit }) {
  if (unit === "nanoseconds") return [" s", " ms", " µs"].map((suffix, i) => [1e9 / 1000 ** i, suffix]);
  if (unit === "bytes") return [" GB", " MB", " kB", " B"].map((suffix, i) => [1e9 / 1000 ** i, suffix]);
  return [" M", ""].map((suffix, i) => [1e6 / 1e6 ** i, suffix]);
}

/**
 * @param {number} weight
 * @param {{unit: string}} metric
 */
export function formatWeight(weight, metric) {
  if (metric.unit === "nanoseconds") return formatTime(weight);
  if (metric.unit === "bytes") return formatBytes(weight);
  return weight >= 1e6 ? `${threeDigits(weight / 1e6)} M` : wholeNumber(weight);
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
