// The call graph: one method between its callers and its callees, joined by lines as thick as their weight.
import { ERROR_MEANING, describePart } from "./model/chance.js";
import { byId, element, fill, swatch } from "./dom.js";
import { methodKey, placeOf } from "./model/frames.js";
import { neighbours } from "./model/methods.js";

/**
 * @typedef {import("./main.js").Scene} Scene
 * @typedef {import("./model/methods.js").Neighbour} Neighbour
 */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const NEIGHBOUR_HEIGHT = 24; // as in style.css
const CENTRE_Y = 36;

/**
 * @param {Neighbour[]} list
 * @param {number} total
 * @param {boolean} areCallers
 */
function graphEdges(list, total, areCallers) {
  const svg = document.createElementNS(SVG_NAMESPACE, "svg");
  svg.setAttribute("height", `${Math.max(2 * CENTRE_Y, list.length * NEIGHBOUR_HEIGHT)}`);
  list.forEach(({ weight }, i) => {
    const y = (i + 0.5) * NEIGHBOUR_HEIGHT - 1;
    const [left, right] = areCallers ? [y, CENTRE_Y] : [CENTRE_Y, y];
    const path = svg.appendChild(document.createElementNS(SVG_NAMESPACE, "path"));
    path.setAttribute("d", `M0 ${left} C35 ${left} 35 ${right} 70 ${right}`);
    path.setAttribute("stroke-width", `${1 + (17 * weight) / total}`);
  });
  return svg;
}

/**
 * @param {Scene} scene
 * @param {import("./model/methods.js").MethodRow} row
 * @param {import("./model/state.js").Change} change
 */
export function showGraph({ tree, metric }, row, change) {
  const { callers, callees } = neighbours(tree, row.frame);
  const { chance } = tree;
  const total = describePart(row.total, tree.total[0], chance.errorOf(row.totalVariance), metric);
  const self = describePart(row.self, tree.total[0], chance.errorOf(row.selfVariance), metric);
  const figure = (/** @type {Neighbour} */ { weight, variance }) =>
    describePart(
      weight,
      row.total,
      chance.errorOf(variance),
      metric,
      chance.within(row.totalVariance).errorOf(variance),
    );

  const side = (/** @type {Neighbour[]} */ list, /** @type {string} */ id) => {
    const buttons = list.map((neighbour) => {
      const frame = tree.frames[neighbour.frame];
      return element(
        "button",
        { title: `${frame.label}\n${placeOf(frame)}`, onclick: () => change({ method: methodKey(frame), zoom: "" }) },
        swatch(frame.category),
        element("span", { className: "name" }, frame.label),
        element("span", { className: "figure muted" }, figure(neighbour)),
      );
    });
    const column = element("div", { id });
    fill(column, list.length > 0 ? buttons : [element("p", { className: "muted" }, "None")]);
    return column;
  };

  const frame = tree.frames[row.frame];
  const centre = element(
    "div",
    { className: "centre" },
    element("p", {}, swatch(frame.category), element("strong", {}, frame.label)),
    element("p", { title: ERROR_MEANING }, `Total ${total}, self ${self}`),
    element("p", { className: "muted" }, placeOf(frame)),
  );
  const titles = ["Callers", "", "Method, and below, all that it calls", "", "Callees"];
  const columns = [
    side(callers, "callers"),
    graphEdges(callers, row.total, true),
    centre,
    graphEdges(callees, row.total, false),
    side(callees, "callees"),
  ];
  fill(byId("graph"), [element("div", {}, ...titles.map((title) => element("h2", {}, title)), ...columns)]);
}
