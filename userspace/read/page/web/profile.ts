// The profile that flame_graph.cpp and flame_samples.cpp put into the page. Times are in seconds.

export interface Fn {
  name: string;
  shorter: string[];
  library: string;
  kind: string;
  file: string;
  line: number;
  place: string; // "a.py", if another function has its name
  color?: string; // a diff has none
}

export interface Side {
  target: string;
  period: number; // the amount that a count of 1 stands for: seconds of time, or else 1
  dispersion: number; // the variance of a count, over that count: 1 unless the rate was lowered
  account: { topic: string; text: string }[];
}

export interface Change {
  fn: number;
  before: number;
  after: number;
}

export type Measure = 'self' | 'total';

export const HEAP_MEASURES = ['allocated', 'peak', 'live', 'growth', 'managed'] as const;
/** What `rows.measure` is for the bytes that began, and that ended, to be live. */
export const [BEGAN, ENDED] = [HEAP_MEASURES.length, HEAP_MEASURES.length + 1];
export type HeapMeasure = (typeof HEAP_MEASURES)[number];

/** Of requests, or of another marker. A cell's slice is the bin of the longest one that its samples lie in. */
export interface Durations {
  name: string;
  counts: number[];
  edges: number[]; // one more than there are bins
  cells: { row: number[]; slice: number[]; samples: number[] };
}

interface Description {
  unit: 'time' | 'occurrences' | 'bytes';
  event: string;
  heapMeasure: HeapMeasure; // the one to show first; a diff has no other
  sides: Side[]; // one, or the two of a diff
  threads: { name: string; tid: number }[];
  // `grain` is as in time_slices.h. Of several recordings, `clock` is the time of day at 0, in seconds as if it were UTC.
  slices: { start: number; width: number; count: number; grain: number; clock?: number };
  warnings: string[];
  durations?: Durations;
  functions: Fn[];
  legend?: { text: string; color: string }[];
  whole?: { isChanged: boolean; isSpreadThinly: boolean }; // as in analysis/diff.h
  changes?: Record<Measure, Change[]>; // the significant ones, the largest first
}

export interface Profile extends Description {
  /** The call tree in preorder: a call leads to those after it and before its `end`. The first is the root. */
  calls: { caller: Uint32Array; fn: Uint32Array; end: Uint32Array };
  /** A row is one thread of one side with one stack, and of the heap one of HEAP_MEASURES. */
  rows: { call: Uint32Array; thread: Uint32Array; side: Uint32Array; waiting: Uint32Array; measure: Uint32Array };
  /** A cell is the samples of one row in one slice of time. */
  cells: { row: Uint32Array; slice: Uint32Array; samples: Float64Array };
}

export function hasHeapMeasures({ unit, changes }: Profile): boolean {
  return unit === 'bytes' && !changes;
}

/** Those that it has any use for. A managed heap alone has no peak, and nothing in it is known to be live. */
export function heapMeasuresOf({ rows, cells, heapMeasure }: Profile): HeapMeasure[] {
  const found = new Set(cells.row.map((row) => rows.measure[row]));
  const isNative = found.has(BEGAN) || !found.has(HEAP_MEASURES.indexOf('managed'));
  return HEAP_MEASURES.filter(
    (measure, index) =>
      found.has(index) || measure === heapMeasure || (isNative && measure !== 'growth' && measure !== 'managed'),
  );
}

async function unpack(base64: string): Promise<Uint8Array> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; ++at) bytes[at] = text.charCodeAt(at);
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream('gzip'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

class Columns {
  private at = 0;

  constructor(private readonly bytes: Uint8Array) {}

  next<Column extends Uint32Array | Float64Array>(type: new (length: number) => Column): Column {
    const [length] = this.fill(new Uint32Array(1));
    return this.fill(new type(length));
  }

  /** For a column that is stored as the steps from each number to the next. */
  nextSummed(): Uint32Array {
    const column = this.next(Uint32Array);
    for (let index = 1; index < column.length; ++index) column[index] += column[index - 1];
    return column;
  }

  private fill<Column extends Uint32Array | Float64Array>(column: Column): Column {
    const { bytes } = this;
    let { at } = this;
    for (let index = 0; index < column.length; ++index) {
      let byte = bytes[at++];
      let value = byte & 127;
      for (let scale = 128; byte >= 128; scale *= 128) {
        byte = bytes[at++];
        value += (byte & 127) * scale;
      }
      column[index] = value;
    }
    this.at = at;
    return column;
  }
}

function readCalls(columns: Columns): Profile['calls'] {
  const caller = columns.next(Uint32Array);
  const end = new Uint32Array(caller.length);
  for (let call = caller.length - 1; call >= 0; --call) {
    caller[call] = call - caller[call];
    end[call] ||= call + 1;
    end[caller[call]] ||= end[call];
  }
  return { caller, fn: columns.next(Uint32Array), end };
}

function readCells(columns: Columns): Profile['cells'] {
  const row = columns.nextSummed();
  const slice = columns.next(Uint32Array);
  for (let cell = 1; cell < row.length; ++cell) if (row[cell] === row[cell - 1]) slice[cell] += slice[cell - 1];
  return { row, slice, samples: columns.next(Float64Array) };
}

export async function readProfile(base64: string): Promise<Profile> {
  const bytes = await unpack(base64);
  const jsonEnd = bytes.indexOf(0);
  const description: Description = JSON.parse(new TextDecoder().decode(bytes.subarray(0, jsonEnd)));
  const columns = new Columns(bytes.subarray(jsonEnd + 1));
  const calls = readCalls(columns);
  const rows = {
    call: columns.nextSummed(),
    thread: columns.next(Uint32Array),
    side: columns.next(Uint32Array),
    waiting: columns.next(Uint32Array),
    measure: columns.next(Uint32Array),
  };
  return { ...description, calls, rows, cells: readCells(columns) };
}
