// Where in the stacks the functions that match a search are.

import { ALL, type Frame } from './frames';
import { addCounts, type Counts, type Selection } from './selection';

/** In preorder. This loop is all that a key of a search spends on each call. */
function matchingCalls(fn: Uint32Array, sampled: Uint8Array, byFunction: Uint8Array): Uint32Array {
  const found = new Uint32Array(fn.length);
  let count = 0;
  for (let call = 1; call < fn.length; ++call) {
    found[count] = call;
    count += byFunction[fn[call]] & sampled[call];
  }
  return found.subarray(0, count);
}

/** The index of the first number that is no less than `wanted`. */
function lowerBound(sorted: Uint32Array, wanted: number): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Matches {
  /** The samples whose stacks hold a match. */
  readonly counts: Counts = [0, 0];
  private readonly calls: Uint32Array;
  private readonly outermost: number[] = [];
  private readonly end: Uint32Array;
  private covered: Uint8Array | null = null;

  constructor(
    selection: Selection,
    private readonly byFunction: Uint8Array,
  ) {
    this.end = selection.profile.calls.end;
    this.calls = matchingCalls(selection.profile.calls.fn, selection.sampled, byFunction);
    for (let at = 0; at < this.calls.length; at = lowerBound(this.calls, this.end[this.calls[at]])) {
      this.outermost.push(this.calls[at]);
      addCounts(this.counts, selection.total, this.calls[at]);
    }
  }

  has(fn: number): boolean {
    return fn !== ALL && this.byFunction[fn] === 1;
  }

  /** Whether the call or one that it leads to matches. */
  atOrBelow(call: number): boolean {
    const at = lowerBound(this.calls, call);
    return at < this.calls.length && this.calls[at] < this.end[call];
  }

  /** Whether the call or one that leads to it matches. */
  atOrAbove(call: number): boolean {
    if (!this.covered) {
      this.covered = new Uint8Array(this.end.length);
      for (const outer of this.outermost) this.covered.fill(1, outer, this.end[outer]);
    }
    return this.covered[call] === 1;
  }
}

export const MOST_PLACES = 1000;

/** The widest frames that match and have no match nearer to the root, the widest first. */
export function placesOf(matches: Matches, root: Frame): Frame[] {
  const widest = (frames: Frame[]) =>
    frames.sort((a, b) => b.weight - a.weight || a.start - b.start).slice(0, MOST_PLACES);
  let places: Frame[] = [];
  let tooNarrow = 0;
  const pending = [root];
  for (let frame = pending.pop(); frame; frame = pending.pop()) {
    if (frame.weight <= tooNarrow) continue;
    if (matches.has(frame.fn)) places.push(frame);
    else if (frame.leadsTo(matches)) for (const child of frame.children.toReversed()) pending.push(child);
    if (places.length === 2 * MOST_PLACES) {
      places = widest(places);
      tooNarrow = places[MOST_PLACES - 1].weight;
    }
  }
  return widest(places);
}
