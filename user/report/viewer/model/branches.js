// What a flame graph draws: a tree that is worked out only as far as it is looked at. A whole inverted tree would
// have a node for every frame of every stack.

import { frameKey, shortHash } from "./frames.js";

/** @typedef {import("./tree.js").Tree} Tree */

export class Branch {
  /**
   * @param {Tree} tree
   * @param {number} frame
   * @param {Branch | null} parent
   * @param {boolean} isInverted
   */
  constructor(tree, frame, parent, isInverted) {
    this.tree = tree;
    this.frame = frame;
    this.parent = parent;
    this.isInverted = isInverted;
    /** @type {string} of its whole path */
    this.key = shortHash((parent?.key ?? "") + frameKey(tree.frames[frame]));
    /** @type {boolean} its children are leaves of the tree */
    this.hasLeaves = isInverted && (tree.isGrouped ? parent?.parent === null : !parent);
    /** @type {number[]} the nodes of the tree that are merged here */
    this.nodes = [];
    /** @type {number[]} when inverted, the leaf that each of them was reached from */
    this.leaves = [];
    this.total = this.self = this.before = this.jit = 0;
    this.totalVariance = this.selfVariance = 0;
    /** @type {Branch[] | null} */
    this.found = null;
  }

  /** @param {number} node */
  addCallee(node) {
    const { tree } = this;
    this.nodes.push(node);
    this.total += tree.total[node];
    this.self += tree.self[node];
    this.totalVariance += tree.totalVariance[node];
    this.selfVariance += tree.selfVariance[node];
    this.before += tree.totalBefore[node];
    this.jit += tree.jit[node];
  }

  /**
   * @param {number} node
   * @param {number} leaf
   */
  addCaller(node, leaf) {
    const { tree } = this;
    this.nodes.push(node);
    this.leaves.push(leaf);
    this.total += tree.self[leaf];
    this.totalVariance += tree.selfVariance[leaf];
    this.before += tree.selfBefore[leaf];
    // The tree does not know which of a node's leaves ran under JIT code. This serves for a colour, not a figure.
    this.jit += (tree.self[leaf] * tree.jit[node]) / tree.total[node];
  }

  /** The heaviest first. */
  get children() {
    if (this.found) return this.found;
    const { tree } = this;
    /** @type {Map<number, Branch>} */
    const byFrame = new Map();
    const childFor = (/** @type {number} */ node) => {
      let child = byFrame.get(tree.frame[node]);
      if (!child) byFrame.set(tree.frame[node], (child = new Branch(tree, tree.frame[node], this, this.isInverted)));
      return child;
    };
    this.nodes.forEach((node, i) => {
      if (this.isInverted && tree.isGrouped && !this.parent) {
        let group = node;
        while (tree.parent[group]) group = tree.parent[group];
        childFor(group).addCaller(node, node);
        childFor(group).jit = 0;
      } else if (this.isInverted) {
        const caller = this.hasLeaves ? node : tree.parent[node];
        if (tree.isGrouped ? tree.parent[caller] : caller) childFor(caller).addCaller(caller, this.leaves[i]);
      } else {
        for (let callee = tree.firstChild[node]; callee; callee = tree.nextSibling[callee]) {
          childFor(callee).addCallee(callee);
        }
      }
    });
    this.nodes = this.leaves = [];
    return (this.found = [...byFrame.values()].sort((a, b) => b.total - a.total || a.frame - b.frame));
  }

  /** From below the root down to this one. */
  path() {
    const path = [];
    for (let branch = /** @type {Branch} */ (this); branch.parent; branch = branch.parent) path.push(branch);
    return path.reverse();
  }
}

/**
 * All that a frame calls, wherever it was called from. Frame 0 gives the whole tree.
 * @param {Tree} tree
 * @param {number} frame
 */
export function calleeBranches(tree, frame) {
  const root = new Branch(tree, frame, null, false);
  for (const node of frame ? tree.outermost((other) => other === frame) : [0]) root.addCallee(node);
  return root;
}

/** @param {Tree} tree */
export function invertedBranches(tree) {
  const root = new Branch(tree, 0, null, true);
  for (let node = 1; node < tree.count; node++) {
    if (tree.self[node] > 0) root.addCaller(node, node);
  }
  root.jit = 0;
  return root;
}
