// The sortable table of methods.
import { byId, element, fill, swatch } from "./dom.js";
import { frameKey, placeOf } from "./frames.js";
import { formatChange, formatCount, formatShare, formatWeight } from "./units.js";

/**
 * @typedef {import("./main.js").Scene} Scene
 * @typedef {import("./methods.js").MethodRow} MethodRow
 *
 * @typedef {object} Column
 * @property {string} name
 * @property {string} title
 * @property {(row: MethodRow) => number | string} value figures sort falling at first, and text rising
 * @property {(row: MethodRow) => HTMLTableCellElement} cell
 */

const ROWS_AT_ONCE = 300;

/**
 * @param {Scene} scene
 * @returns {Column[]}
 */
function figureColumns({ tree, metric, recording }) {
  /** @type {(title: string, value: (row: MethodRow) => number, format?: typeof formatWeight) => Column} */
  const figure = (title, value, format = formatWeight) => ({
    name: title.toLowerCase().replace(" ", "-"),
    title,
    value,
    cell(row) {
      const cell = element("td", { className: "figure" }, format(value(row), metric));
      if (!recording.isDiff) {
        cell.append(" ", element("small", {}, formatShare(value(row), tree.total[0])));
        cell.style.setProperty("--share", `${(100 * value(row)) / tree.total[0]}%`);
      }
      return cell;
    },
  });
  if (!recording.isDiff) return [figure("Self", (row) => row.self), figure("Total", (row) => row.total)];
  return [
    figure("Self change", (row) => row.self - 2 * row.selfBefore, formatChange),
    figure("Total change", (row) => row.total - 2 * row.totalBefore, formatChange),
    figure("Total before", (row) => row.totalBefore),
    figure("Total after", (row) => row.total - row.totalBefore),
  ];
}

/**
 * @param {Scene} scene
 * @param {import("./state.js").Change} change
 * @returns {Column[]}
 */
function textColumns({ tree, recording }, change) {
  const nameCell = (/** @type {MethodRow} */ row) => {
    const frame = tree.frames[row.frame];
    const onclick = () => change({ view: "graph", method: frameKey(frame), zoom: "" });
    const name = recording.isDiff ? frame.label : element("button", { onclick }, frame.label);
    return element("td", { title: `${frame.label} (${frame.category})` }, swatch(frame.category), name);
  };
  const place = (/** @type {MethodRow} */ row) => placeOf(tree.frames[row.frame]);
  const placeCell = (/** @type {MethodRow} */ row) =>
    element("td", { className: "muted", title: place(row) }, place(row).replace(/^.*\/gems\/(?=[^/]+-\d)/, ""));
  return [
    { name: "method", title: "Method", value: (row) => tree.frames[row.frame].label, cell: nameCell },
    { name: "source", title: "Source", value: place, cell: placeCell },
  ];
}

/**
 * `state.sort` names a column, after a minus to reverse it.
 * @param {Scene} scene
 * @param {MethodRow[]} allRows
 * @param {import("./state.js").Change} change
 */
export function showTable(scene, allRows, change) {
  const figures = figureColumns(scene);
  const columns = [...figures, ...textColumns(scene, change)];
  const isReversed = scene.state.sort.startsWith("-");
  const sorted = columns.find(({ name }) => name === scene.state.sort.replace(/^-/, "")) ?? columns[0];
  const sign = figures.includes(sorted) === isReversed ? 1 : -1;
  const rows = allRows
    .filter((row) => scene.matches?.[row.frame] ?? true)
    .map((row) => ({ row, value: sorted.value(row) }))
    .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)));

  const heads = columns.map((column) => {
    const onclick = () => change({ sort: column === sorted && !isReversed ? `-${column.name}` : column.name });
    const button = element("button", { onclick, value: column.name }, column.title);
    const head = element("th", { className: figures.includes(column) ? "figure" : "" }, button);
    if (column === sorted) head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    return head;
  });
  const body = element("tbody");
  const more = element("button", { onclick: addRows }, "Show more");
  function addRows() {
    for (const { row } of rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      body.append(element("tr", {}, ...columns.map((column) => column.cell(row))));
    }
    more.hidden = body.rows.length === rows.length;
    byId("status").textContent = `${body.rows.length} of ${formatCount(rows.length, "method")}`;
  }
  addRows();
  fill(byId("methods"), [element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body), more]);
}
