// The roots that a grouping gives, as view_describe_group does in C.

/**
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {import("./select.js").Item} Item
 */

/**
 * @param {Recording} recording
 * @param {"gem" | "file"} by
 * @returns {(item: Item) => string}
 */
function innermost({ stacks, sites, strings }, by) {
  const owners = new Int32Array(stacks.parent.length);
  for (let stack = 1; stack < owners.length; stack++)
    owners[stack] = sites[by][stacks.site[stack]] || owners[stacks.parent[stack]];
  return (item) => strings[owners[item.stack] - 1] ?? (by === "gem" ? "[no Ruby code]" : "[no file being loaded]");
}

/**
 * @param {Recording} recording
 * @param {string} by
 * @returns {(item: Item) => string}
 */
export function groupNamer(recording, by) {
  const { threads, processes, labelSets, waits } = recording;
  if (!by) return () => "";
  if (by === "thread") return (item) => threads[item.thread].name;
  if (by === "process") return (item) => processes[threads[item.thread].process].name;
  if (by === "cgroup") return (item) => threads[item.thread].cgroup;
  if (by === "wait") return (item) => waits?.[item.wait] ?? "running";
  if (by === "gem" || by === "file") return innermost(recording, by);
  const key = by.slice("label:".length);
  const names = labelSets.map((set) => set.find((pair) => pair[0] === key)?.join("=") ?? `[no ${key}]`);
  return (item) => names[item.labels];
}
