// The state as a URL's fragment. A live page numbers its threads anew at each load, and begins at another time. So a
// link has their identities, and times by the clock.

import { parseState } from "./state.js";

/**
 * @typedef {import("./state.js").State} State
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {{write: (value: string) => string, read: (text: string) => string}} Spelling
 */

/**
 * "2026-12-31T14:03:20.123456789Z".
 * @param {Recording} recording
 * @param {number} time
 */
export function clockOf({ unixStart }, time) {
  const exact = BigInt(unixStart) + BigInt(Math.round(time));
  const fraction = `.${String(exact % 1000000000n).padStart(9, "0")}`.replace(/\.?0+$/, "");
  return `${new Date(Number(exact / 1000000n)).toISOString().slice(0, 19)}${fraction}Z`;
}

/**
 * The other way; "" if it is no such time.
 * @param {Recording} recording
 * @param {string} clock
 */
function timeOf({ unixStart }, clock) {
  const [, seconds, fraction = ""] = /^([\d-]+T[\d:]+)(?:\.(\d{1,9}))?Z$/.exec(clock) ?? [];
  const whole = Date.parse(`${seconds}Z`);
  return Number.isNaN(whole)
    ? ""
    : String(BigInt(whole) * 1000000n + BigInt(fraction.padEnd(9, "0")) - BigInt(unixStart));
}

/**
 * @param {Recording} recording
 * @returns {Map<string, Spelling>}
 */
function spellings(recording) {
  /** @type {(owners: {key: string}[]) => Spelling} */
  const among = (owners) => ({
    write: (index) => owners[Number(index)]?.key ?? "",
    read: (key) => String(owners.findIndex((owner) => owner.key === key)),
  });
  /** @type {Spelling} */
  const time = { write: (value) => clockOf(recording, Number(value)), read: (text) => timeOf(recording, text) };
  const thread = among(recording.threads);
  /** @type {Spelling} */
  const wait = {
    write: (key) => key.replace(/^(\d+)\.(\d+)$/, (_, owner, start) => `${thread.write(owner)}@${time.write(start)}`),
    read: (text) => text.replace(/^(.*)@(.*)$/, (_, owner, start) => `${thread.read(owner)}.${time.read(start)}`),
  };
  return new Map(Object.entries({ process: among(recording.processes), thread, from: time, to: time, wait }));
}

/**
 * @param {State} state
 * @param {State} base what need not be spelt out
 * @param {Recording} recording
 */
export function writeLink(state, base, recording) {
  const query = new URLSearchParams();
  const spelling = spellings(recording);
  for (const [key, value] of Object.entries(state)) {
    const text = String(typeof value === "boolean" ? Number(value) : value);
    if (value !== base[/** @type {keyof State} */ (key)] || (key === "from" && state.to))
      query.set(key, spelling.get(key)?.write(text) ?? text);
  }
  return `#${query}`;
}

/**
 * `lost` has what the link names and the page lacks.
 * @param {string} fragment
 * @param {State} base
 * @param {Recording} recording
 */
export function readLink(fragment, base, recording) {
  const query = new URLSearchParams(fragment.slice(1));
  const spelling = spellings(recording);
  const state = parseState(
    [...query].map(([key, text]) => [key, spelling.get(key)?.read(text) ?? text]),
    base,
  );
  const isLost = {
    process: state.process < 0,
    thread: state.thread < 0,
    to: state.to <= recording.start || state.from >= recording.end,
  };
  const lost = Object.entries(isLost).flatMap(([key, lacks]) =>
    lacks && query.get(key) ? [key === "to" ? "range" : key] : [],
  );
  return { state, lost };
}
