// The words around the views: the summary's answer, what was lost or estimated, the legend, and a wait's holders.
import { byId, element, fill, swatch } from "./dom.js";
import { SiteFlag } from "./model/recording.js";
import { formatMoment, formatTime } from "./model/units.js";
import { describeWait } from "./model/waits.js";

/**
 * @typedef {import("./main.js").Scene} Scene
 * @typedef {import("./model/recording.js").Recording} Recording
 */

/** @type {Record<string, string | undefined>} */
const CATEGORY_TITLES = { jit: "JIT (underline)", gc: "GC", core: "core and stdlib", same: "same, or within chance" };

/**
 * One line, about the process that it concerns most. It opens to the remedy and the other processes.
 * @param {Recording} recording
 * @param {string} topic
 */
function adviceOn(recording, topic) {
  const all = recording.advice.filter((advice) => advice.topic === topic).sort((a, b) => b.weight - a.weight);
  const [first, ...others] = all.map(({ process, finding, remedy }) => {
    const [headline] = finding.match(/^.*?[.:,](?= )/) ?? [""];
    const where = recording.processes.length > 1 ? `Process ${recording.processes[process].pid}. ` : "";
    const lead = element("span", { className: "muted", title: recording.processes[process].name }, where);
    const rest = `${finding.slice(headline.length)} `;
    return [lead, element("strong", {}, headline), rest, element("span", { className: "muted" }, remedy)];
  });
  return element("details", {}, element("summary", {}, ...first), ...others.map((parts) => element("p", {}, ...parts)));
}

/** @param {Recording} recording */
export function showSummary(recording) {
  document.title = `${recording.title} · pf2-bpf`;
  document.body.classList.toggle("diff", recording.isDiff);
  document.body.classList.toggle("summed", Boolean(recording.isSummed));
  byId("title").textContent = byId("title").title = recording.title;
  byId("subtitle").textContent = byId("subtitle").title = recording.subtitle;

  fill(
    byId("facts"),
    recording.facts.map((fact) => element("li", {}, fact)),
  );
  const topics = new Set(recording.advice.map(({ topic }) => topic));
  const answers = [...topics].map((topic) => adviceOn(recording, topic));
  fill(byId("advice"), answers);
  showLegend(recording);

  const [first, ...rest] = recording.caveats;
  const [summary, list] = byId("caveats").children;
  byId("caveats").hidden = !first;
  summary.textContent = rest.length > 0 ? `${recording.caveats.length} notes on accuracy. ${first}` : first;
  fill(
    list,
    rest.map((caveat) => element("li", {}, caveat)),
  );
}

/** @param {Recording} recording */
function showLegend({ isDiff, categories }) {
  const names = isDiff ? ["grew", "same", "shrank"] : categories;
  const entries = names.map((name) => element("li", {}, swatch(name), CATEGORY_TITLES[name] ?? name));
  fill(byId("legend"), isDiff ? [...entries, element("li", {}, "width: before and after together")] : entries);
}

/**
 * The innermost method of the application, or else of any Ruby code; and the GC, if that had set it off.
 * @param {Recording} recording
 * @param {number} leaf
 */
function methodAt({ stacks, sites, frames, strings, categories }, leaf) {
  let found = "";
  let collecting = "";
  for (let stack = leaf; stack; stack = stacks.parent[stack]) {
    const site = stacks.site[stack];
    const name = strings[frames.name[sites.frame[site]]];
    const category = categories[frames.category[sites.frame[site]]];
    if (category === "application") return name + collecting;
    if (category === "gc") collecting = ` ${name}`;
    else if (sites.flags[site] & SiteFlag.ruby) found ||= name;
  }
  return (found + collecting).trim();
}

/**
 * @template Key
 * @param {import("./model/select.js").Item[]} items
 * @param {(item: import("./model/select.js").Item) => Key} keyOf
 */
function heaviestFirst(items, keyOf) {
  /** @type {Map<Key, number>} */
  const sums = new Map();
  for (const item of items) sums.set(keyOf(item), (sums.get(keyOf(item)) ?? 0) + item.weight);
  return [...sums].sort((a, b) => b[1] - a[1]);
}

/** @param {Scene} scene */
export function showWait({ recording, wait, holders }) {
  byId("wait").hidden = !wait;
  document.body.classList.toggle("waiting", Boolean(wait));
  if (!wait) return;
  const duration = wait.end - wait.start;
  const place = methodAt(recording, wait.stack);
  const waited = `${recording.threads[wait.thread].name} ${describeWait(wait)}`;
  const lasting = (/** @type {number} */ time) =>
    wait.length === "exact" ? formatTime(time) : `about ${Math.round((100 * time) / duration)}% of that time`;
  const absent = recording.isPartial ? "it was held by code that is not in this page" : "no holder was seen";

  const threads = heaviestFirst(holders, (item) => item.thread);
  const parts = threads.map(([thread, weight]) => {
    const own = holders.filter((item) => item.thread === thread);
    const [[method]] = heaviestFirst(own, (item) => methodAt(recording, item.stack));
    return `${recording.threads[thread].name} for ${lasting(weight)}${method && `, most of all in ${method}`}`;
  });
  const unseen = duration - threads.reduce((sum, [, weight]) => sum + weight, 0);
  byId("wait-text").replaceChildren(
    element("strong", {}, waited),
    ` at ${formatMoment(wait.start, 1e6)}${place && ` in ${place}`}. `,
    parts.length > 0 ? `Held by ${parts.join("; ")}. Their stacks are below.` : "",
    unseen > duration / 100 ? ` For ${lasting(unseen)} ${absent}.` : "",
  );
}
