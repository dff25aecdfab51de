// Snapshots of heaps: where RSS is, a tree of holders to walk down, and the table of classes. C has made all the text.
import { byId, element, fill } from "./dom.js";

/**
 * @typedef {object} Holder
 * @property {string} name
 * @property {string} contents
 * @property {string} size
 * @property {number} bytes
 * @property {Holder[]} below
 *
 * @typedef {{holders: Holder[], classes: string[][]}} Table
 *
 * @typedef {object} Heap
 * @property {string} title
 * @property {string} headline
 * @property {[string, string][]} findings each with its remedy
 * @property {string[]} notes
 * @property {string[][]} parts
 * @property {Table} state
 * @property {Table | null} growth
 */

const FIRST_ROWS = 15;

/**
 * The first few, and a button for the others.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {(item: Item) => Node} show
 */
function showSome(parent, items, show) {
  parent.append(...items.slice(0, FIRST_ROWS).map(show));
  if (items.length <= FIRST_ROWS) return [];
  const more = element("button", { type: "button" }, `${items.length - FIRST_ROWS} more`);
  more.onclick = () => {
    more.remove();
    parent.append(...items.slice(FIRST_ROWS).map(show));
  };
  return [more];
}

/**
 * @param {Holder[]} holders
 * @param {number} whole the bytes of a full bar
 * @returns {Node[]}
 */
function holderList(holders, whole) {
  const list = element("div", { className: "holders" });
  const more = showSome(list, holders, ({ name, contents, size, bytes, below }) => {
    const line = [
      element("meter", { value: Math.abs(bytes) / whole }),
      element("b", {}, size),
      element("span", {}, name, " ", element("span", { className: "muted" }, contents)),
    ];
    if (below.length === 0) return element("p", {}, ...line);
    const opener = element("details", {}, element("summary", {}, ...line));
    opener.addEventListener("toggle", () => opener.append(...holderList(below, whole)), { once: true });
    return opener;
  });
  return [list, ...more];
}

/**
 * @param {string[]} heads
 * @param {string[][]} rows
 */
function tableOf(heads, rows) {
  const body = element("tbody");
  const more = showSome(body, rows, (row) => element("tr", {}, ...row.map((text) => element("td", {}, text))));
  const head = element("thead", {}, element("tr", {}, ...heads.map((text) => element("th", {}, text))));
  return [element("table", {}, head, body), ...more];
}

/**
 * @param {Table} table
 * @param {string[]} titles of its holders and of its classes
 */
function tablesOf({ holders, classes }, titles) {
  const whole = holders.reduce((most, { bytes }) => Math.max(most, Math.abs(bytes)), 1);
  return [
    ...(holders.length > 0 ? [element("h3", {}, titles[0]), ...holderList(holders, whole)] : []),
    ...(classes.length > 0
      ? [element("h3", {}, titles[1]), ...tableOf(["class", "bytes", "objects", "old", "young", ""], classes)]
      : []),
  ];
}

/**
 * @param {Heap} heap
 * @param {boolean} open
 */
function heapOf({ title, headline, findings, notes, parts, state, growth }, open) {
  return element(
    "details",
    { open },
    element("summary", {}, element("strong", {}, title), " ", headline),
    ...findings.map(([finding, remedy]) =>
      element("p", { className: "finding" }, element("strong", {}, finding), " ", remedy),
    ),
    ...notes.map((note) => element("p", { className: "muted" }, note)),
    ...(growth ? tablesOf(growth, ["What grew, by holder", "What grew, by class, garbage aside"]) : []),
    element("h3", {}, "Where RSS is"),
    ...tableOf(["", "resident", "share", "private", growth ? "change" : ""], parts),
    ...tablesOf(state, ["Who holds the objects", "Objects by class, with the garbage that has yet to be collected"]),
  );
}

/** @param {import("./model/recording.js").Recording} recording */
export function showHeaps({ heaps = [], metrics }) {
  const isAlone = heaps.length > 0 && !metrics.some(({ isRecorded }) => isRecorded);
  document.body.classList.toggle("heaps-only", isAlone);
  byId("heaps").hidden = heaps.length === 0;
  fill(
    byId("heaps"),
    heaps.map((heap, index) => heapOf(heap, isAlone && index === 0)),
  );
}
