// The frames to show: one for each function, or with call sites on, for each of its lines.
import { SiteFlag } from "./recording.js";

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} path
 * @property {number} line
 * @property {string} label the name, and the call site if they are kept apart
 * @property {string} category
 */

/** @param {Frame} frame */
export function isLibrary(frame) {
  return frame.category === "gem" || frame.category === "core";
}

/** @param {Frame} frame */
export function placeOf(frame) {
  return frame.line ? `${frame.path}:${frame.line}` : frame.path;
}

/**
 * A short name for URLs that outlasts a change of filter, and the reload of a live profile.
 * @param {Frame} frame
 */
export function frameKey(frame) {
  const text = `${frame.category} ${frame.name} ${placeOf(frame)}`;
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

export class FrameTable {
  /**
   * @param {import("./recording.js").Recording} recording
   * @param {boolean} lines
   */
  constructor(recording, lines) {
    /** @type {Frame[]} */
    this.list = [];
    /** @type {Map<string, number>} */
    this.ids = new Map();
    this.pseudo("all");

    const { sites, functions, strings, categories } = recording;
    this.ofSite = Int32Array.from(sites.function, (id, site) => {
      const isSplit = lines && sites.flags[site] & SiteFlag.ruby && strings[sites.path[site]] !== "";
      return this.add(isSplit ? `${id} ${sites.path[site]} ${sites.line[site]}` : `${id}`, () => {
        const name = strings[functions.name[id]];
        const path = strings[isSplit ? sites.path[site] : functions.path[id]];
        const line = isSplit ? sites.line[site] : functions.line[id];
        const label = isSplit ? `${name} (${path.slice(path.lastIndexOf("/") + 1)}:${line})` : name;
        return { name, path, line, label, category: categories[functions.category[id]] };
      });
    });
  }

  /**
   * @param {string} identity
   * @param {() => Frame} make
   */
  add(identity, make) {
    const id = this.ids.get(identity) ?? this.list.push(make()) - 1;
    this.ids.set(identity, id);
    return id;
  }

  /**
   * A frame that stands for no code: a group, or what could not be seen.
   * @param {string} name
   */
  pseudo(name) {
    return this.add(`=${name}`, () => ({ name, label: name, path: "", line: 0, category: "other" }));
  }
}

/**
 * Says for each frame whether its name or path matches. Text that is no regular expression stands for itself, and
 * case counts once there is a capital.
 * @param {Frame[]} frames
 * @param {string} search
 */
export function matchFrames(frames, search) {
  const flags = /\p{Lu}/u.test(search) ? "" : "i";
  const literal = new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
  let pattern = literal;
  try {
    pattern = new RegExp(search, flags);
  } catch {
    // Half typed, or a method such as Integer#**.
  }
  // Hash#[] is a valid pattern that matches nothing, so the literal text always counts too.
  return frames.map(
    ({ label, path }, id) => id > 0 && (pattern.test(label) || literal.test(label) || pattern.test(path)),
  );
}
