// The summary's figures for some processes, as sentences.
import { ThreadState } from "./recording.js";
import { formatShare, formatTime } from "./units.js";

/** @param {number[]} values */
function sumOf(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/**
 * "Ruby 70.1%, GC 12.0%", the largest first.
 * @param {[string, number][]} parts
 */
function listShares(parts) {
  const whole = sumOf(parts.map(([, weight]) => weight));
  const shown = parts.filter(([, weight]) => weight > 0).sort((a, b) => b[1] - a[1]);
  return shown.map(([name, weight]) => `${name} ${formatShare(weight, whole)}`).join(", ");
}

/**
 * @param {import("./recording.js").Recording} recording
 * @param {import("./recording.js").Process[]} processes
 */
export function describeProcesses({ duration }, processes) {
  const facts = [];
  /** @type {[string, number][]} */
  const places = Object.keys(processes[0]?.cpu ?? {}).map((name) => [
    name,
    sumOf(processes.map(({ cpu }) => cpu[name])),
  ]);
  const cpu = sumOf(places.map(([, weight]) => weight));
  if (cpu > 0) facts.push(`CPU ${formatShare(cpu, duration)} of a core: ${listShares(places)}.`);

  const inStates = (/** @type {number[]} */ ...states) =>
    sumOf(processes.flatMap(({ working }) => states.map((state) => Math.max(0, working[state]))));
  const states = listShares([
    ["running", inStates(ThreadState.running, ThreadState.runningFree, ThreadState.collecting)],
    ["waiting for the GVL", inStates(ThreadState.gvlWait)],
    ["blocked", inStates(ThreadState.blocked)],
  ]);
  if (states) facts.push(`Working threads: ${states}.`);

  const known = processes.flatMap(({ gc }) => gc ?? []);
  const [minor, major] = [sumOf(known.map((gc) => gc.minor)), sumOf(known.map((gc) => gc.major))];
  const pause = known.reduce((longest, gc) => Math.max(longest, gc.longestPause), 0);
  if (minor + major > 0)
    facts.push(`GC: ${minor} minor, ${major} major${pause ? `, longest pause ${formatTime(pause)}` : ""}.`);
  return facts;
}
