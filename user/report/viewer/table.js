// The sortable table of methods.
import { ERROR_MEANING, describeEstimate, errorMargin, errorPoints, judgeChange } from "./model/chance.js";
import { roughChange, roughShare, roughWeight } from "./model/chance.js";
import { byId, element, fill, swatch } from "./dom.js";
import { methodKey, placeOf } from "./model/frames.js";
import { ESTIMATED, formatCount } from "./model/units.js";

/**
 * @typedef {import("./main.js").Scene} Scene
 * @typedef {import("./model/methods.js").MethodRow} MethodRow
 *
 * @typedef {object} Column
 * @property {string} name
 * @property {string} title
 * @property {(row: MethodRow) => number | string} value figures sort falling at first, and text rising
 * @property {(row: MethodRow) => boolean} [goesLast]
 * @property {(row: MethodRow) => HTMLTableCellElement} cell
 */

const ROWS_AT_ONCE = 300;

/**
 * @param {Scene} scene
 * @returns {Column[]}
 */
function shareColumns({ tree, metric }) {
  const whole = tree.total[0];
  /** @type {(title: string, name: "self" | "total") => Column} */
  const column = (title, name) => ({
    name,
    title,
    value: (row) => row[name],
    cell(row) {
      const [weight, error] = [row[name], tree.chance.errorOf(row[`${name}Variance`])];
      const cell = element("td", { className: "figure" });
      cell.style.setProperty("--share", `${(100 * weight) / whole}%`);
      if (tree.frames[row.frame].isEstimated && weight > 0) {
        return Object.assign(cell, { textContent: describeEstimate(weight, metric), title: ESTIMATED });
      }
      const share = element("small", {}, roughShare(weight, whole, error));
      const points = element("small", { className: "error" }, errorPoints(error, whole));
      cell.append(roughWeight(weight, error, metric), " ", share, " ", points);
      return cell;
    },
  });
  return [column("Self", "self"), column("Total", "total")];
}

/**
 * @param {Scene} scene
 * @returns {Column[]}
 */
function changeColumns({ metric, recording }) {
  /** @type {(title: string, sum: "self" | "total", part: "change" | "before" | "after") => Column} */
  const column = (title, sum, part) => {
    const judge = (/** @type {MethodRow} */ row) =>
      judgeChange(recording, row[sum], row[`${sum}Before`], row[`${sum}Variance`]);
    return {
      name: `${sum}-${part}`,
      title,
      value: (row) => judge(row)[part],
      goesLast: (row) => part === "change" && (judge(row).isNoise || !judge(row).change),
      cell(row) {
        const { error, isNoise, [part]: weight } = judge(row);
        if (part !== "change") return element("td", { className: "figure" }, roughWeight(weight, error, metric));
        const look = isNoise ? { className: "figure muted", title: "This may be chance" } : { className: "figure" };
        const margin = element("small", { className: "error" }, errorMargin(error, metric));
        return element("td", look, roughChange(weight, error, metric), isNoise ? "~ " : " ", margin);
      },
    };
  };
  return [
    column("Self change", "self", "change"),
    column("Total change", "total", "change"),
    column("Total before", "total", "before"),
    column("Total after", "total", "after"),
  ];
}

/**
 * @param {Scene} scene
 * @param {import("./model/state.js").Change} change
 * @returns {Column[]}
 */
function textColumns({ tree, recording }, change) {
  const nameCell = (/** @type {MethodRow} */ row) => {
    const frame = tree.frames[row.frame];
    const onclick = () => change({ view: "graph", method: methodKey(frame), zoom: "" });
    const name = recording.isDiff
      ? element("span", { className: "name" }, frame.label)
      : element("button", { className: "name", onclick }, frame.label);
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
 * @param {import("./model/state.js").Change} change
 */
export function showTable(scene, allRows, change) {
  const figures = scene.recording.isDiff ? changeColumns(scene) : shareColumns(scene);
  const columns = [...figures, ...textColumns(scene, change)];
  const isReversed = scene.state.sort.startsWith("-");
  const sorted = columns.find(({ name }) => name === scene.state.sort.replace(/^-/, "")) ?? columns[0];
  const sign = figures.includes(sorted) === isReversed ? 1 : -1;
  const rows = allRows
    .filter((row) => scene.matches?.[row.frame] ?? true)
    .map((row) => ({ row, value: sorted.value(row), place: Number(sorted.goesLast?.(row) ?? 0) }))
    .sort((a, b) => a.place - b.place || sign * (Number(a.value > b.value) - Number(a.value < b.value)));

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
    byId("status").textContent = `${body.rows.length} of ${formatCount(rows.length, "method")}. ${ERROR_MEANING}.`;
  }
  addRows();
  fill(byId("methods"), [element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body), more]);
}
