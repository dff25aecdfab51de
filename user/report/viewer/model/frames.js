// The frames to show. C has named and merged them: here they only get a shorter label, and the roots of groups.

/**
 * @typedef {object} Frame
 * @property {string} name as every other format has it
 * @property {string} path
 * @property {number} line
 * @property {string} label the same, without the directory of a call site
 * @property {string} category
 * @property {Frame} [method] of a call site
 * @property {string} [key]
 * @property {boolean} [isEstimated] the root of a thread or process that is
 */

/** @param {Frame} frame */
export function isLibrary(frame) {
  return frame.category === "gem" || frame.category === "core";
}

/** @param {Frame} frame */
export function placeOf(frame) {
  return frame.line ? `${frame.path}:${frame.line}` : frame.path;
}

/** @param {string} text */
export function shortHash(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

/**
 * A short name for URLs that outlasts a change of filter, and the reload of a live profile.
 * @param {Frame} frame
 */
export function frameKey(frame) {
  return (frame.key ??= shortHash(`${frame.category} ${frame.name}`));
}

/**
 * The same for the call graph, which must find its method again with call sites or without.
 * @param {Frame} frame
 */
export function methodKey(frame) {
  return frame.method ? `${frameKey(frame.method)}.${frameKey(frame)}` : frameKey(frame);
}

export class FrameTable {
  /**
   * @param {import("./recording.js").Recording} recording
   * @param {boolean} lines
   */
  constructor(recording, lines) {
    const { sites, frames, strings, categories } = recording;
    /** @type {Frame[]} */
    this.list = [{ name: "all", label: "all", path: "", line: 0, category: "other" }];
    /** @type {Map<string, number>} those that stand for no code */
    this.others = new Map();
    frames.name.forEach((string, i) => {
      const [name, path, category] = [strings[string], strings[frames.path[i]], categories[frames.category[i]]];
      const label = name.replace(` (${path}`, () => ` (${path.slice(path.lastIndexOf("/") + 1)}`);
      if (category === "other") this.others.set(name, this.list.length);
      this.list.push({ name, label, path, line: frames.line[i], category });
    });
    sites.frame.forEach((method, site) => {
      if (sites.lineFrame[site] !== method) this.list[sites.lineFrame[site] + 1].method = this.list[method + 1];
    });
    this.ofSite = Int32Array.from(lines ? sites.lineFrame : sites.frame, (frame) => frame + 1);
  }

  /**
   * A frame that stands for no code: a group, or what could not be seen.
   * @param {string} name
   */
  pseudo(name) {
    const id = this.others.get(name) ?? this.list.push({ ...this.list[0], name, label: name }) - 1;
    this.others.set(name, id);
    return id;
  }
}

/** Hash#[], Integer#+ or Issue#visible?, none of which is meant as a pattern. */
const METHOD_NAME = /^[\w:]*(?:#(?:\w+[?!=]?|[-+*/%&|^<>=!~@[\]]+)|\w\.\w+[?!=])$/;

/**
 * The call sites at a path:line, with their methods.
 * @param {Frame[]} frames
 * @param {string} place
 */
function matchPlace(frames, place) {
  const here = frames.filter((frame) => frame.line && placeOf(frame).endsWith(place));
  return new Set(here.flatMap((frame) => (frame.method?.path === frame.path ? [frame, frame.method] : [frame])));
}

/**
 * Says for each frame whether its name or path matches. The text stands for itself if anything has it, and is else a
 * regular expression. Case counts once there is a capital.
 * @param {Frame[]} frames
 * @param {string} typed
 */
export function matchFrames(frames, typed) {
  const search = typed.trim().replace(/^(\.\.\.|…)(?=.)/, "");
  const placed = /\D:\d+$/.test(search) ? matchPlace(frames, search) : new Set();
  if (placed.size > 0) return frames.map((frame) => placed.has(frame));

  const flags = /\p{Lu}/u.test(search) ? "" : "i";
  const test = (/** @type {RegExp} */ pattern) =>
    frames.map(({ label, path }, id) => id > 0 && (pattern.test(label) || pattern.test(path)));
  const literal = test(new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags));
  try {
    return METHOD_NAME.test(search) || literal.includes(true) ? literal : test(new RegExp(search, flags));
  } catch {
    return literal; // half typed
  }
}
