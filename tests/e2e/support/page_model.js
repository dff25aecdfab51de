// Runs the viewer's model without a browser, for viewer_model_test.rb.
//     node page_model.js PAGE STATES
// STATES is a JSON array of states, spelt as in a link. For each it prints the stacks and the methods that the page has.
import { readFileSync } from "node:fs";
import { describeChange, describePart, judgeChange } from "../../../user/report/viewer/model/chance.js";
import { methodRows } from "../../../user/report/viewer/model/methods.js";
import { readRecording } from "../../../user/report/viewer/model/recording.js";
import { selectItems } from "../../../user/report/viewer/model/select.js";
import { parseState, validState } from "../../../user/report/viewer/model/state.js";
import { Tree } from "../../../user/report/viewer/model/tree.js";

/**
 * Each node after its caller, as [caller, name, category, its total in words, self].
 * @param {import("../../../user/report/viewer/model/recording.js").Recording} recording
 * @param {Tree} tree
 * @param {{unit: string}} metric
 */
function listNodes(recording, tree, metric) {
  return Array.from({ length: tree.count }, (_, node) => {
    const { name, category } = tree.frames[tree.frame[node]];
    const [total, variance] = [tree.total[node], tree.totalVariance[node]];
    const words = recording.isDiff
      ? describeChange(judgeChange(recording, total, tree.totalBefore[node], variance), metric)
      : describePart(total, tree.total[0], node ? tree.chance.errorOf(variance) : 0, metric);
    return [tree.parent[node], name, category, words, tree.self[node]];
  });
}

const [, base64] = readFileSync(process.argv[2], "utf8").match(/id="recording"[^>]*>([^<]*)/) ?? [];
const recording = await readRecording(base64 ?? "");
/** @type {Record<string, string>[]} */
const states = JSON.parse(process.argv[3]);
const results = states.map((chosen) => {
  const state = validState(parseState(Object.entries(chosen)), recording);
  const tree = new Tree(recording, selectItems(recording, state), state);
  const methods = methodRows(tree).map((row) => ({
    ...row,
    ...tree.frames[row.frame],
    error: tree.chance.errorOf(row.totalVariance),
  }));
  return {
    nodes: listNodes(
      recording,
      tree,
      recording.metrics.find(({ name }) => name === state.metric) ?? recording.metrics[0],
    ),
    methods,
  };
});
console.log(JSON.stringify(results));
