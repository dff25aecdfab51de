// Sums by frame. However often a recursive frame or call stands in a stack, the stack counts once.

import { methodKey } from "./frames.js";

/**
 * @typedef {import("./tree.js").Tree} Tree
 * @typedef {Record<"frame" | typeof SELF_SUMS[number] | typeof TOTAL_SUMS[number], number>} MethodRow
 * @typedef {{frame: number, weight: number, variance: number}} Neighbour
 */

const SELF_SUMS = /** @type {const} */ (["self", "selfVariance", "selfBefore"]);
const TOTAL_SUMS = /** @type {const} */ (["total", "totalVariance", "totalBefore"]);

/**
 * Visits the nodes that have no ancestor of the same key.
 * @param {Tree} tree
 * @param {(node: number) => number} keyOf a frame, or -1 to pass the node over
 * @param {(key: number, node: number) => void} visit
 */
function eachFirstOfKey(tree, keyOf, visit) {
  const open = new Int32Array(tree.frames.length);
  for (let node = tree.firstChild[0]; node;) {
    const key = keyOf(node);
    if (key >= 0 && open[key]++ === 0) visit(key, node);
    let next = tree.firstChild[node];
    for (; !next && node; node = tree.parent[node]) {
      if (keyOf(node) >= 0) open[keyOf(node)]--;
      next = tree.nextSibling[node];
    }
    node = next;
  }
}

/**
 * @param {Tree} tree
 * @returns {MethodRow[]} by self, falling
 */
export function methodRows(tree) {
  const zero = { self: 0, selfVariance: 0, selfBefore: 0, total: 0, totalVariance: 0, totalBefore: 0 };
  const rows = tree.frames.map((_, frame) => ({ frame, ...zero }));
  for (let node = 1; node < tree.count; node++) {
    if (tree.self[node] > 0) for (const sum of SELF_SUMS) rows[tree.frame[node]][sum] += tree[sum][node];
  }
  eachFirstOfKey(
    tree,
    (node) => tree.frame[node],
    (frame, node) => {
      for (const sum of TOTAL_SUMS) rows[frame][sum] += tree[sum][node];
    },
  );
  return rows.filter((row) => row.total > 0).sort((a, b) => b.self - a.self || b.total - a.total);
}

/**
 * The row with that key, or else the heaviest of the same method.
 * @param {Tree} tree
 * @param {MethodRow[]} rows
 * @param {string} key
 */
export function findMethod(tree, rows, key) {
  const keyOf = (/** @type {MethodRow} */ row) => methodKey(tree.frames[row.frame]);
  const same = key ? rows.filter((row) => keyOf(row).split(".")[0] === key.split(".")[0]) : [];
  return same.find((row) => keyOf(row) === key) ?? same.sort((a, b) => b.total - a.total).at(0);
}

/**
 * Where the call graph begins: the application's heaviest method but for those that lie under nearly everything.
 * @param {Tree} tree
 * @param {MethodRow[]} rows
 */
export function firstStop(tree, rows) {
  const own = rows.filter(({ frame }) => tree.frames[frame].category === "application");
  own.sort((a, b) => b.total - a.total);
  return own.find(({ total }) => total < 0.8 * tree.total[0] && total > 0.05 * tree.total[0]) ?? rows[0];
}

/**
 * @param {Tree} tree
 * @param {number} frame
 * @returns {{callers: Neighbour[], callees: Neighbour[]}} the heaviest first
 */
export function neighbours(tree, frame) {
  const sum = (/** @type {(node: number) => number} */ keyOf) => {
    /** @type {Map<number, Neighbour>} */
    const found = new Map();
    eachFirstOfKey(tree, keyOf, (other, node) => {
      const { weight, variance } = found.get(other) ?? { weight: 0, variance: 0 };
      found.set(other, {
        frame: other,
        weight: weight + tree.total[node],
        variance: variance + tree.totalVariance[node],
      });
    });
    return [...found.values()].sort((a, b) => b.weight - a.weight);
  };
  return {
    callers: sum((node) => (tree.frame[node] === frame && tree.parent[node] ? tree.frame[tree.parent[node]] : -1)),
    callees: sum((node) => (tree.frame[tree.parent[node]] === frame ? tree.frame[node] : -1)),
  };
}
