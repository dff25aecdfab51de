// The call tree of the selected items, in flat arrays. Node 0 is the root, and a parent comes before its children.
import { Chance } from "./chance.js";
import { FrameTable, isLibrary } from "./frames.js";
import { groupNamer } from "./groups.js";
import { SiteFlag } from "./recording.js";

/**
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {import("./select.js").Item} Item
 * @typedef {{weight: number, variance: number, before: number}} Sum `before` is the first side's part in a diff
 * @typedef {Pick<import("./state.js").State, "frames" | "lines" | "fold" | "by">} Shape
 */

/**
 * Sums the items by group, then by stack.
 * @param {Recording} recording
 * @param {import("./select.js").Items} items
 * @param {string} by
 * @param {Chance} chance learns of each item
 */
function sumItems(recording, items, by, chance) {
  /** @type {Map<string, Map<number, Sum>>} */
  const groups = new Map();
  const nameOf = groupNamer(recording, by);
  items((item) => {
    const name = nameOf(item);
    let sums = groups.get(name);
    if (!sums) groups.set(name, (sums = new Map()));
    let sum = sums.get(item.stack);
    if (!sum) sums.set(item.stack, (sum = { weight: 0, variance: 0, before: 0 }));
    sum.weight += item.weight;
    sum.variance += item.variance;
    chance.add(item.variance);
    if (recording.isDiff && item.thread === 0) sum.before += item.weight;
  });
  return groups;
}

export class Tree {
  /**
   * @param {Recording} recording
   * @param {import("./select.js").Items} items
   * @param {Shape} shape
   */
  constructor(recording, items, shape) {
    this.table = new FrameTable(recording, shape.lines);
    this.frames = this.table.list;
    /** The children of the root are then groups. */
    this.isGrouped = Boolean(shape.by);
    this.count = 1;
    this.parent = new Int32Array(1024);
    this.frame = new Int32Array(1024);
    this.firstChild = new Int32Array(1024);
    this.nextSibling = new Int32Array(1024);
    this.self = new Float64Array(1024);
    this.selfVariance = new Float64Array(1024);
    this.chance = new Chance();
    /** In a diff, `self` and `total` are the sums of both sides. */
    this.selfBefore = new Float64Array(1024);
    /** The part of `total` during which the node's own frame was JIT code. */
    this.jit = new Float64Array(1024);

    const builder = new TreeBuilder(recording, this, shape);
    for (const [name, sums] of sumItems(recording, items, shape.by, this.chance)) {
      builder.addGroup(name ? this.child(0, this.table.pseudo(name)) : 0, sums);
    }
    const owners = shape.by === "thread" ? recording.threads : shape.by === "process" ? recording.processes : [];
    for (const { name, isEstimated } of owners)
      if (isEstimated) this.frames[this.table.pseudo(name)].isEstimated = true;
    this.total = this.sumUp(this.self);
    this.totalVariance = this.sumUp(this.selfVariance);
    this.totalBefore = this.sumUp(this.selfBefore);
  }

  /**
   * Finds or makes a child.
   * @param {number} parent
   * @param {number} frame
   */
  child(parent, frame) {
    let node = this.firstChild[parent];
    while (node && this.frame[node] !== frame) node = this.nextSibling[node];
    if (node) return node;

    if (this.count === this.parent.length) this.grow();
    node = this.count++;
    this.parent[node] = parent;
    this.frame[node] = frame;
    this.nextSibling[node] = this.firstChild[parent];
    this.firstChild[parent] = node;
    return node;
  }

  grow() {
    for (const name of /** @type {const} */ (["parent", "frame", "firstChild", "nextSibling"])) {
      const old = this[name];
      (this[name] = new Int32Array(old.length * 2)).set(old);
    }
    for (const name of /** @type {const} */ (["self", "selfVariance", "selfBefore", "jit"])) {
      const old = this[name];
      (this[name] = new Float64Array(old.length * 2)).set(old);
    }
  }

  /** @param {Float64Array} self */
  sumUp(self) {
    const total = self.slice(0, this.count);
    for (let node = this.count - 1; node > 0; node--) total[this.parent[node]] += total[node];
    return total;
  }

  /**
   * The nodes of the marked frames that have no marked caller. Their totals count each stack once.
   * @param {(frame: number) => boolean} isMarked
   */
  outermost(isMarked) {
    const isInside = new Uint8Array(this.count);
    const nodes = [];
    for (let node = 1; node < this.count; node++) {
      isInside[node] = isInside[this.parent[node]];
      if (!isInside[node] && isMarked(this.frame[node])) {
        isInside[node] = 1;
        nodes.push(node);
      }
    }
    return nodes;
  }
}

/** Maps the recording's stacks to nodes. Each stack is looked at once in a group, however many share it. */
class TreeBuilder {
  /**
   * @param {Recording} recording
   * @param {Tree} tree
   * @param {Shape} shape
   */
  constructor(recording, tree, shape) {
    this.stacks = recording.stacks;
    this.siteFlags = Uint8Array.from(recording.sites.flags);
    this.tree = tree;
    this.shownBy = SiteFlag[/** @type {keyof SiteFlag} */ (shape.frames)];
    this.blank = tree.table.pseudo(shape.frames === "ruby" ? "[native]" : "[unknown]");
    this.folds = tree.frames.map((frame) => shape.fold && isLibrary(frame));
    this.escapesFold = tree.frames.map(({ category }) => category === "application" || category === "gc");
    this.nodeOf = new Int32Array(this.stacks.parent.length).fill(-1);
    this.weightOf = new Float64Array(this.stacks.parent.length);
  }

  /**
   * @param {number} root
   * @param {Map<number, Sum>} sums
   */
  addGroup(root, sums) {
    const { tree, nodeOf, weightOf, stacks } = this;
    /** @type {number[]} callers first */
    const visited = [];
    nodeOf[0] = root;
    for (const [stack, { weight, variance, before }] of sums) {
      this.mapStack(stack, visited);
      const node = nodeOf[stack] === root ? tree.child(root, this.blank) : nodeOf[stack];
      tree.self[node] += weight;
      tree.selfVariance[node] += variance;
      tree.selfBefore[node] += before;
      weightOf[stack] = weight;
    }
    for (let i = visited.length - 1; i >= 0; i--) {
      const stack = visited[i];
      const caller = stacks.parent[stack];
      if (this.siteFlags[stacks.site[stack]] & SiteFlag.jit && nodeOf[stack] !== nodeOf[caller]) {
        tree.jit[nodeOf[stack]] += weightOf[stack];
      }
      weightOf[caller] += weightOf[stack];
      weightOf[stack] = 0;
      nodeOf[stack] = -1;
    }
  }

  /**
   * @param {number} leaf
   * @param {number[]} visited
   */
  mapStack(leaf, visited) {
    const { tree, nodeOf, stacks } = this;
    const unmapped = [];
    for (let stack = leaf; nodeOf[stack] < 0; stack = stacks.parent[stack]) unmapped.push(stack);
    for (const stack of unmapped.reverse()) {
      const above = nodeOf[stacks.parent[stack]];
      const site = stacks.site[stack];
      const frame = tree.table.ofSite[site];
      const isFolded = this.folds[tree.frame[above]] && !this.escapesFold[frame];
      nodeOf[stack] = this.siteFlags[site] & this.shownBy && !isFolded ? tree.child(above, frame) : above;
      visited.push(stack);
    }
  }
}
