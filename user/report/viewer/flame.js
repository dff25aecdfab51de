// The flame graph on the page. Its canvas covers the rows in sight only: a deep stack is taller than a canvas may be.
import { beginDrawing, byId, hideTooltip, readPalette, showTooltip, typedById } from "./dom.js";
import { layOutFlame } from "./flame_layout.js";
import { ROW_HEIGHT, describeBox, describeWeight, paintBox, paintRest } from "./flame_paint.js";
import { frameKey, methodKey } from "./model/frames.js";

/**
 * @typedef {import("./model/branches.js").Branch} Branch
 * @typedef {import("./flame_layout.js").Box} Box
 */

/**
 * Follows a zoom's keys as far as they lead.
 * @param {Branch} root
 * @param {string} keys
 */
function findZoom(root, keys) {
  let zoom = root;
  for (const key of keys ? keys.split(".") : []) {
    const next = zoom.children.find((child) => frameKey(root.tree.frames[child.frame]) === key);
    if (!next) break;
    zoom = next;
  }
  return zoom;
}

/**
 * Gives a test of whether a branch is a link of a chain that was opened. Callers must be asked about first.
 * @param {string} open
 */
function openedLinks(open) {
  const lengths = new Map(open.split(".").map((chain) => [chain.split("-")[0], Number(chain.split("-")[1])]));
  /** @type {Map<Branch | null, number>} */
  const left = new Map();
  return (/** @type {Branch} */ branch) => {
    const inherited = branch.parent?.children[0] === branch ? (left.get(branch.parent) ?? 0) - 1 : 0;
    const count = Math.max(lengths.get(branch.key) || 0, inherited);
    if (count > 0) left.set(branch, count);
    return count > 0;
  };
}

export class FlameGraph {
  /** @param {import("./model/state.js").Change} change */
  constructor(change) {
    this.change = change;
    this.scroller = byId("flame");
    this.canvas = typedById("flame-canvas", HTMLCanvasElement);
    /** @type {{scene: import("./main.js").Scene, root: Branch, zoom: Branch} | null} */
    this.shown = null;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {Box | undefined} where the keyboard is */
    this.cursor = undefined;

    this.scroller.addEventListener("scroll", () => this.paint());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", hideTooltip);
    this.canvas.addEventListener("click", (event) => this.activate(this.boxAt(event)));
    this.canvas.addEventListener("contextmenu", (event) => {
      if (this.openInGraph(this.boxAt(event))) event.preventDefault();
    });
    new ResizeObserver(() => this.layOut(this.cursor?.branch)).observe(this.scroller);
  }

  /**
   * @param {import("./main.js").Scene} scene
   * @param {Branch | null} root null hides the graph
   */
  show(scene, root) {
    const before = this.shown;
    this.shown = root && { scene, root, zoom: findZoom(root, scene.state.zoom) };
    this.scroller.hidden = !root;
    const hasMoved = this.shown?.zoom !== before?.zoom;
    this.layOut(hasMoved ? this.shown?.zoom : this.cursor?.branch);
    if (hasMoved && this.cursor) this.scroller.scrollTop = (this.cursor.row - 3) * ROW_HEIGHT;
  }

  /** @param {Branch | undefined} cursor */
  layOut(cursor) {
    this.rows = [];
    this.cursor = undefined;
    if (!this.shown) return;
    const { scene, root, zoom } = this.shown;
    const isOpened = openedLinks(scene.state.open);
    const mayChain = (/** @type {Branch} */ branch) =>
      !isOpened(branch) &&
      scene.state.chains &&
      !["application", "gc", "other"].includes(root.tree.frames[branch.frame].category) &&
      !branch.parent?.hasLeaves &&
      !scene.matches?.[branch.frame];
    this.rows = layOutFlame(root, zoom, this.canvas.clientWidth, mayChain);
    byId("flame-height").style.height = `${(this.rows.length + 1) * ROW_HEIGHT}px`;
    this.moveTo(this.rows.flat().find((box) => cursor && box.chain.includes(cursor)) ?? this.rows[0][0]);
  }

  paint() {
    if (!this.shown) return;
    const { scrollTop, clientHeight } = this.scroller;
    const { context } = beginDrawing(this.canvas, clientHeight);
    const colour = readPalette();
    context.translate(0, -Math.round(scrollTop));
    const first = Math.max(0, scrollTop / ROW_HEIGHT - 1);
    for (const box of this.rows.slice(first, (scrollTop + clientHeight) / ROW_HEIGHT + 1).flat()) {
      paintBox(context, box, this.shown.scene, colour);
      paintRest(context, box, colour);
    }
    if (this.cursor?.above) {
      const { x, row, width } = this.cursor;
      context.strokeStyle = colour("text");
      context.lineWidth = 2;
      context.strokeRect(x + 1, row * ROW_HEIGHT, Math.max(1, width - 3), ROW_HEIGHT - 1);
    }
  }

  /** @param {Box} box */
  moveTo(box) {
    if (!this.shown) return;
    const { label } = box.branch.tree.frames[box.branch.frame];
    this.cursor = box;
    byId("status").textContent = `${label}: ${describeWeight(box.branch, this.shown.scene)}`;
    this.paint();
  }

  /** @param {MouseEvent} event */
  boxAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find((box) => event.offsetX >= box.x && event.offsetX < box.x + box.width);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = this.boxAt(event);
    this.canvas.style.cursor = box ? "pointer" : "";
    showTooltip(event, box && this.shown ? describeBox(box, this.shown.scene) : []);
  }

  /**
   * Opens a chain, or zooms.
   * @param {Box | undefined} box
   */
  activate(box) {
    if (!box) return;
    if (box.chain.length > 1) {
      this.cursor = box;
      this.change({
        open: [this.shown?.scene.state.open, `${box.branch.key}-${box.chain.length}`].filter(Boolean).join("."),
      });
    } else {
      this.change({
        zoom: box.branch
          .path()
          .map(({ tree, frame }) => frameKey(tree.frames[frame]))
          .join("."),
      });
    }
  }

  /** @param {Box | undefined} box */
  openInGraph(box) {
    if (!box?.branch.frame || this.shown?.scene.recording.isDiff) return false;
    this.change({ view: "graph", method: methodKey(box.branch.tree.frames[box.branch.frame]), zoom: "" });
    return true;
  }

  /**
   * @param {string} key
   * @returns {boolean} whether it meant anything here
   */
  press(key) {
    const { cursor, rows, scroller } = this;
    if (!cursor) return false;
    if (key === "o") return this.openInGraph(cursor);
    if (key === "Enter") {
      this.activate(cursor);
      return true;
    }
    const row = rows[cursor.row];
    /** @type {Record<string, Box | null | undefined>} */
    const moves = {
      ArrowUp: cursor.above,
      ArrowDown: rows[cursor.row + 1]?.find((box) => box.above === cursor),
      ArrowLeft: row[row.indexOf(cursor) - 1],
      ArrowRight: row[row.indexOf(cursor) + 1],
    };
    const next = moves[key];
    if (next) {
      const top = next.row * ROW_HEIGHT;
      scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + 2 * ROW_HEIGHT - scroller.clientHeight));
      this.moveTo(next);
    }
    return key in moves;
  }
}
