// The sizes of the processes over time.

/**
 * The sum of a level over the chosen processes, or all for -1, after each change. Each holds until the process ends.
 * @param {import("./recording.js").Recording} recording
 * @param {number} process
 * @param {"rss" | "objects"} column
 * @returns {{time: number, sum: number}[]}
 */
export function sumLevels({ levels, processes, end }, process, column) {
  const changes = [...levels.time].map((time, i) => ({ time, owner: levels.process[i], value: levels[column][i] }));
  processes.forEach((one, owner) => one.end < end - 1e8 && changes.push({ time: one.end + 1, owner, value: 0 }));
  const held = new Float64Array(processes.length);
  let sum = 0;
  return changes
    .filter(({ owner, value }) => value >= 0 && [-1, owner].includes(process))
    .sort((a, b) => a.time - b.time)
    .map(({ time, owner, value }) => {
      sum += value - held[owner];
      held[owner] = value;
      return { time, sum };
    });
}
