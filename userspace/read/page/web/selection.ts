// The samples that the reader's choice of thread, state, heap measure and time leaves, summed for each call.

import { type Durations, HEAP_MEASURES, hasHeapMeasures, type Profile } from './profile';
import type { View } from './view';

/** Samples of each side. Without a diff, the second is 0. */
export type Counts = [number, number];

/** For each side, samples by call. */
export type CountsByCall = Float64Array[];

export function threadLabel({ name, tid }: Profile['threads'][number]): string {
  const shown = name || '[no name]';
  return tid === 0 ? shown : `${shown} (${tid})`;
}

/** By thread, whether `choice` means it. A name without a tid means all threads of that name. */
export function chosenThreads(profile: Profile, choice: string): boolean[] {
  return profile.threads.map((thread) =>
    ['', threadLabel(thread), threadLabel({ ...thread, tid: 0 })].includes(choice),
  );
}

/** The first slice of the chosen time, and the one after its last. */
export function chosenSlices({ slices }: Profile, { from, to }: Pick<View, 'from' | 'to'>): [number, number] {
  const edge = (time: number) => Math.min(Math.max(Math.round((time - slices.start) / slices.width), 0), slices.count);
  return [from === null ? 0 : edge(from), to === null ? slices.count : edge(to)];
}

/** Likewise for the chosen durations, if any are. */
export function chosenBins({ edges }: Durations, { shortest, longest }: View): [number, number] | null {
  if (shortest === null && longest === null) return null;
  const edge = (seconds: number) => edges.filter((each, bin) => Math.sqrt(each * edges[bin + 1]) < seconds).length;
  return [edge(shortest ?? 0), edge(longest ?? Number.POSITIVE_INFINITY)];
}

/** What `rows.measure` is in the rows to show. */
export function chosenMeasure(profile: Profile, heap: View['heap']): number {
  return hasHeapMeasures(profile) ? HEAP_MEASURES.indexOf(heap) : 0;
}

export function addCounts(sum: Counts, counts: CountsByCall, call: number): void {
  for (let side = 0; side < counts.length; ++side) sum[side] += counts[side][call];
}

function sumCallees(self: Float64Array, caller: Uint32Array, sampled: Uint8Array): Float64Array {
  const total = self.slice();
  for (let call = total.length - 1; call > 0; --call) {
    if (total[call] === 0) continue;
    total[caller[call]] += total[call];
    sampled[call] = 1;
  }
  return total;
}

export class Selection {
  readonly self: CountsByCall;
  readonly total: CountsByCall;
  /** By call, 1 if either side has samples in it. */
  readonly sampled: Uint8Array;
  /** The time of the chosen threads and slices, whichever state is chosen. */
  readonly seconds = { running: 0, waiting: 0 };
  /** Likewise the bytes of each of HEAP_MEASURES. */
  readonly bytes = HEAP_MEASURES.map(() => 0);
  private readonly weights: Counts;

  constructor(
    readonly profile: Profile,
    view: View,
  ) {
    const { calls, rows, sides, durations } = profile;
    const bins = durations && chosenBins(durations, view);
    const { cells } = bins ? durations : profile;
    const threads = chosenThreads(profile, view.thread);
    const [first, end] = bins ?? chosenSlices(profile, view);
    const measure = chosenMeasure(profile, view.heap);
    this.self = sides.map(() => new Float64Array(calls.fn.length));
    for (let cell = 0; cell < cells.row.length; ++cell) {
      const row = cells.row[cell];
      if (cells.slice[cell] < first || cells.slice[cell] >= end || !threads[rows.thread[row]]) continue;
      if (rows.measure[row] < this.bytes.length) this.bytes[rows.measure[row]] += cells.samples[cell];
      if (rows.measure[row] !== measure) continue;
      const state = rows.waiting[row] ? 'waiting' : 'running';
      this.seconds[state] += cells.samples[cell] * sides[rows.side[row]].period;
      if (view.state === state || view.state === 'both')
        this.self[rows.side[row]][rows.call[row]] += cells.samples[cell];
    }
    this.sampled = new Uint8Array(calls.fn.length);
    this.total = this.self.map((self) => sumCallees(self, calls.caller, this.sampled));
    this.weights = [
      view.widths === 'after' ? 0 : 1,
      view.widths === 'before' ? 0 : (sides[1]?.period ?? 0) / sides[0].period,
    ];
  }

  /** Only the samples whose stacks end in these calls. */
  endingIn(calls: number[]): Selection {
    const self = this.self.map((all) => {
      const kept = new Float64Array(all.length);
      for (const call of calls) kept[call] = all[call];
      return kept;
    });
    const sampled = new Uint8Array(this.sampled.length);
    const total = self.map((each) => sumCallees(each, this.profile.calls.caller, sampled));
    return Object.assign(Object.create(this), { self, total, sampled });
  }

  /** What a frame's width stands for. */
  weigh(counts: Counts): number {
    return counts[0] * this.weights[0] + counts[1] * this.weights[1];
  }

  get whole(): Counts {
    const sum: Counts = [0, 0];
    addCounts(sum, this.total, 0);
    return sum;
  }
}
