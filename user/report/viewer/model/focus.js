// The focus: the part of the profile that a zoom showed, kept while the view changes its shape.

import { FrameTable, frameKey } from "./frames.js";
import { groupNamer } from "./groups.js";

/**
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {import("./state.js").State} State
 * @typedef {{passes: (item: import("./select.js").Item) => boolean, names: string[]}} Focus
 */

/** @type {{recording: Recording, text: string, focus: Focus} | undefined} each view asks for it several times */
let lastFocus;

/**
 * For each stack, whether it has those frames in their order.
 * @param {Recording} recording
 * @param {string[][]} siteKeys of each site's method, and of the site itself
 * @param {string[]} path
 */
function stacksThrough({ stacks }, siteKeys, path) {
  const found = new Int32Array(stacks.parent.length);
  for (let stack = 1; stack < found.length; stack++) {
    const before = found[stacks.parent[stack]];
    found[stack] = before + Number(siteKeys[stacks.site[stack]].includes(path[before]));
  }
  return found.map((count) => Number(count === path.length));
}

/**
 * @param {Recording} recording
 * @param {State} state
 * @returns {Focus}
 */
function findFocus(recording, { focus, group }) {
  const { sites } = recording;
  const paths = focus ? focus.split("~").map((path) => path.split(".")) : [];
  const frames = focus ? new FrameTable(recording, false).list : [];
  const siteKeys = Array.from(focus ? sites.frame : [], (frame, site) =>
    [frame, sites.lineFrame[site]].map((id) => frameKey(frames[id + 1])),
  );
  const tests = paths.map((path) => stacksThrough(recording, siteKeys, path));
  const names = paths.map(
    (path) => frames.find((frame) => frameKey(frame) === path.at(-1))?.label ?? "a frame that is not in this page",
  );

  const [by] = group.split(" ");
  const [nameOf, name] = [groupNamer(recording, by), group.slice(by.length + 1)];
  return {
    passes: (item) => tests.every((test) => test[item.stack]) && nameOf(item) === name,
    names: group ? [name, ...names] : names,
  };
}

/**
 * @param {Recording} recording
 * @param {State} state
 */
export function focusOf(recording, state) {
  const text = `${state.focus} ${state.group}`;
  if (lastFocus?.recording !== recording || lastFocus.text !== text)
    lastFocus = { recording, text, focus: findFocus(recording, state) };
  return lastFocus.focus;
}

/**
 * What makes a zoom part of the focus.
 * @param {State} state
 * @param {import("./branches.js").Branch} zoom
 * @returns {Partial<State>}
 */
export function focusOn(state, zoom) {
  const path = zoom.path();
  const { frames } = zoom.tree;
  const root = path[0]?.parent?.frame;
  const group = state.by && !root ? path.shift() : undefined;
  const code = [...(root ? [root] : []), ...path.map(({ frame }) => frame)].filter(
    (frame) => frames[frame].category !== "other",
  );
  const keys = (zoom.isInverted ? code.reverse() : code).map((frame) => frameKey(frames[frame])).join(".");
  return {
    focus: [...new Set([...state.focus.split("~"), keys])].filter(Boolean).join("~"),
    group: group ? `${state.by} ${frames[group.frame].name}` : state.group,
  };
}
