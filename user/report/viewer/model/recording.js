// Unpacks what html_data.c embedded in the page. Times are nanoseconds; ids are indices, and -1 is none.

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} title
 * @property {string} meaning
 * @property {string} unit "nanoseconds", "bytes", or a thing that is counted
 * @property {boolean} isRecorded
 * @property {boolean} isExtra it has a tile only if it is recorded
 *
 * @typedef {object} Process
 * @property {string} key what a link calls it
 * @property {number} pid
 * @property {number} end
 * @property {string} name
 * @property {string[]} facts its own headline
 * @property {import("./waits.js").Length} waitLength of its recorded GVL waits
 * @property {boolean} isEstimated it was too brief for its own samples: its figures are right only summed with its like
 *
 * @typedef {object} Thread
 * @property {string} key likewise
 * @property {number} process
 * @property {string} name
 * @property {string} cgroup
 * @property {boolean} isIdle
 * @property {boolean} isEstimated likewise
 *
 * @typedef {object} Endpoint
 * @property {string} key of its label: "endpoint" or "job"
 * @property {string} name
 * @property {string[]} figures its count, p50, p90, p99 and total
 * @property {string} split where its time went
 * @property {{id: number, thread: number, took: string, start: number, end: number}[]} slowest
 *
 * @typedef {object} Head
 * @property {string} title
 * @property {string} subtitle
 * @property {boolean} isDiff the samples of thread 0 are the profile before, and those of thread 1 the one after
 * @property {number[]} diffSteps the mean weight of a sample before and after, if the metric is all samples
 * @property {boolean} isPartial a filter has left out some of what its processes did
 * @property {boolean} [isSummed] its events are sums, whose times mean nothing
 * @property {boolean} [hasHistory] its server answers for other ranges too
 * @property {string} unixStart time 0, in nanoseconds since 1970: too many for a number
 * @property {number} start
 * @property {number} end no event reaches past it
 * @property {Record<string, string>} initial the state that the command line asked for
 * @property {Metric[]} metrics
 * @property {string[]} categories
 * @property {Process[]} processes
 * @property {Thread[]} threads
 * @property {[string, string][][]} labelSets
 * @property {string[]} [waits] what spans wait for. The first is "running"
 * @property {Endpoint[]} [endpoints]
 * @property {import("../heap.js").Heap[]} [heaps]
 * @property {string[]} facts the headline
 * @property {{process: number, weight: number, topic: string, finding: string, remedy: string}[]} advice
 * @property {string[]} caveats
 * @property {string[]} strings
 *
 * @typedef {Awaited<ReturnType<typeof readRecording>>} Recording
 */

/** Those values of `spans.state` that more than the lanes know. */
export const ThreadState = { running: 0, gvlWait: 2 };

/** Bits of `sites.flags`: the sets of frames that show a site, and whether it ran as JIT code. */
export const SiteFlag = { woven: 1, ruby: 2, all: 4, jit: 8 };

class ByteReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /** A zigzag varint. Numbers pass 32 bits, so no shift will do. */
  number() {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
    }
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }

  text() {
    const size = this.number();
    this.at += size;
    return new TextDecoder().decode(this.bytes.subarray(this.at - size, this.at));
  }

  /** The rest: columns of numbers, each under its name. */
  columns() {
    /** @type {Map<string, Float64Array>} */
    const columns = new Map();
    while (this.at < this.bytes.length) {
      const name = this.text();
      const values = new Float64Array(this.number());
      const isDelta = this.number();
      for (let i = 0, last = 0; i < values.length; i++) {
        last = values[i] = this.number() + (isDelta ? last : 0);
      }
      columns.set(name, values);
    }
    return columns;
  }
}

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Stacks come as runs of new frames below a known stack. A frame is 0 if it is what last followed its caller.
 * @param {{parent: Float64Array, length: Float64Array}} runs
 * @param {Float64Array} codes
 * @param {number} siteCount
 */
function unpackStacks(runs, codes, siteCount) {
  const parent = new Int32Array(codes.length + 1);
  const site = new Int32Array(codes.length + 1);
  const follower = new Int32Array(siteCount);
  for (let run = 0, node = 1; run < runs.parent.length; run++) {
    for (let left = runs.length[run], above = runs.parent[run]; left > 0; left--, above = node++) {
      if (codes[node - 1]) follower[site[above]] = codes[node - 1] - 1;
      parent[node] = above;
      site[node] = follower[site[above]];
    }
  }
  return { parent, site };
}

/** @param {string} base64 */
export async function readRecording(base64) {
  const reader = new ByteReader(await inflate(base64));
  /** @type {Head} */
  const head = JSON.parse(reader.text());
  const columns = reader.columns();

  /**
   * @template {string} Field
   * @param {string} name
   * @param {Field[]} fields
   */
  function table(name, ...fields) {
    const entries = fields.map((field) => [field, columns.get(`${name}.${field}`) ?? new Float64Array()]);
    return /** @type {Record<Field, Float64Array>} */ (Object.fromEntries(entries));
  }

  /** @param {string} name the variance of each of its weights, over the square of that weight */
  const chanceOf = (name) => new Float32Array(Uint32Array.from(table(name, "chance").chance).buffer);

  const sites = table("sites", "frame", "lineFrame", "flags", "gem", "file");
  return {
    ...head,
    frames: table("frames", "name", "path", "line", "category"),
    sites,
    stacks: unpackStacks(table("runs", "parent", "length"), table("stacks", "code").code, sites.flags.length),
    samples: {
      ...table("samples", "time", "weight", "thread", "stack", "labels", "metric"),
      chance: chanceOf("samples"),
    },
    spans: {
      ...table("spans", "start", "duration", "held", "wait", "blame"),
      ...table("spans", "lockWait", "lockBlame", "holder", "fiberWait", "waitsFor"),
      ...table("spans", "thread", "stack", "labels", "lock", "state"),
      chance: chanceOf("spans"),
    },
    gvl: table("gvl", "start", "duration", "thread", "stack", "lock", "isWait"),
    trend: table("trend", "start", "duration", "cpu", "gvlWait", "gc", "requests", "requestTime", "longestRequest"),
    gaps: table("gaps", "start", "end"),
    levels: table("levels", "time", "process", "rss", "objects"),
    gc: table("gc", "start", "process", "minor", "major", "reason", "cpu", "pause"),
  };
}
