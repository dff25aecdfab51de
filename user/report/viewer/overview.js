// The strip above the lanes: the metric over the whole recording, with the chosen range and an axis of time.
import { beginDrawing, byId, readPalette } from "./dom.js";
import { Stretches } from "./lanes.js";
import { selectItems } from "./model/select.js";
import { sumLevels } from "./model/levels.js";
import { formatMoment, formatWeight } from "./model/units.js";

const OVERVIEW_HEIGHT = 38;
const AXIS_HEIGHT = 13;
const BAR_WIDTH = 4;

/**
 * @param {import("./lanes.js").Brush} brush
 */
function paintAxis({ context, colour, scale: { from, to, width } }) {
  const least = ((to - from) * 80) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  context.font = context.font.replace("12px", "10px");
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const x = Math.floor(((time - from) / (to - from)) * width);
    context.fillStyle = colour("line");
    context.fillRect(x, 0, 1, OVERVIEW_HEIGHT);
    context.fillStyle = colour("muted");
    const label = formatMoment(time, step);
    if (x + 4 + context.measureText(label).width <= width) context.fillText(label, x + 4, AXIS_HEIGHT / 2);
  }
}

/**
 * @param {import("./main.js").Scene} scene
 * @param {number} bars
 */
function overviewBars({ recording, state }, bars) {
  const { start: from, end: to } = recording;
  const heights = new Float64Array(bars);
  const spread = new Stretches();
  const barTime = (to - from) / bars;
  selectItems(recording, { ...state, from: 0, to: 0 })(({ weight }, start, end) => {
    if (end > start) spread.add(0, start, end - start, (weight * barTime) / (end - start));
    else heights[Math.min(bars - 1, Math.floor((start - from) / barTime))] += weight;
  });
  spread
    .cover({ from, to, width: bars })
    .get(0)
    ?.forEach((weight, bar) => (heights[bar] += weight));
  return heights;
}

const LEVELS = /** @type {const} */ ([
  { column: "rss", title: "─ RSS", unit: "bytes", dashes: [] },
  { column: "objects", title: "┄ live objects", unit: "objects", dashes: [2, 3] },
]);

/**
 * Draws each level as a line, on a scale of its own. Returns what says so.
 * @param {import("./lanes.js").Brush} brush
 * @param {import("./main.js").Scene} scene
 */
function paintLevels({ context, colour, scale: { from, to, width } }, { recording, state }) {
  const legends = LEVELS.flatMap((level) => {
    const steps = sumLevels(recording, state.process, level.column);
    const most = steps.reduce((largest, { sum }) => Math.max(largest, sum), 0);
    if (most === 0) return [];
    context.beginPath();
    steps.forEach(({ time, sum }, i) => {
      const y = OVERVIEW_HEIGHT - 1 - (sum / most) * (OVERVIEW_HEIGHT - AXIS_HEIGHT - 1);
      for (const end of [time, steps[i + 1]?.time ?? to]) context.lineTo(((end - from) / (to - from)) * width, y);
    });
    context.strokeStyle = colour("accent");
    context.setLineDash(level.dashes);
    context.stroke();
    context.setLineDash([]);
    return [`${level.title}, up to ${formatWeight(most, level)}`];
  });
  return legends.join("  ");
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {import("./main.js").Scene} scene
 */
export function paintOverview(canvas, scene) {
  const { context, width } = beginDrawing(canvas, OVERVIEW_HEIGHT);
  const { start: from, end: to } = scene.recording;
  if (width < BAR_WIDTH || to <= from) return;
  const colour = readPalette();
  paintAxis({ context, colour, scale: { from, to, width } });

  const heights = overviewBars(scene, Math.floor(width / BAR_WIDTH));
  const tallest = Math.max(...heights);
  const barWidth = width / heights.length;
  context.fillStyle = colour("muted");
  context.globalAlpha = 0.55;
  heights.forEach((weight, bar) => {
    const height = weight && Math.max(1, (weight / tallest) * (OVERVIEW_HEIGHT - AXIS_HEIGHT));
    context.fillRect(bar * barWidth, OVERVIEW_HEIGHT - height, barWidth - 1, height);
  });
  context.globalAlpha = 1;
  byId("levels").textContent = paintLevels({ context, colour, scale: { from, to, width } }, scene);
}

/**
 * Marks a range of time over what is drawn.
 * @param {import("./lanes.js").Brush} brush
 * @param {{from: number, to: number}} range
 * @param {number} height
 */
export function paintRange({ context, colour, scale }, range, height) {
  const [left, right] = [range.from, range.to].map(
    (time) => ((time - scale.from) / (scale.to - scale.from)) * scale.width,
  );
  context.fillStyle = colour("page");
  context.globalAlpha = 0.65;
  context.fillRect(0, 0, Math.max(0, left), height);
  context.fillRect(right, 0, Math.max(0, scale.width - right), height);
  context.globalAlpha = 1;
  context.fillStyle = colour("accent");
  for (const x of [left, right]) context.fillRect(x - 0.75, 0, 1.5, height);
}
