// Where in the stacks the functions that match a search are.

import { ALL, type Frame } from './frames';
import { addCounts, type Counts, type Selection } from './selection';

/** A bit for each call. This loop is all that a key of a search spends on each. */
function matchingCalls(fn: Uint32Array, sampled: Uint8Array, byFunction: Uint8Array): Int32Array {
  const bits = new Int32Array(Math.ceil(fn.length / 32));
  for (let word = 0; word < bits.length; ++word) {
    const end = Math.min(32 * word + 32, fn.length);
    let found = 0;
    for (let call = 32 * word; call < end; ++call) found |= (byFunction[fn[call]] & sampled[call]) << (call & 31);
    bits[word] = found;
  }
  return bits;
}

/** The first bit that is set from `start` on, or something from `end` up if there is none before that. */
function nextBit(bits: Int32Array, start: number, end: number): number {
  for (let at = start; at < end; at = (at | 31) + 1) {
    const rest = bits[at >> 5] >>> (at & 31);
    if (rest !== 0) return at + 31 - Math.clz32(rest & -rest);
  }
  return end;
}

export class Matches {
  /** The samples whose stacks hold a match. */
  readonly counts: Counts;
  private readonly calls: Int32Array;
  private readonly end: Uint32Array;
  private covered: Uint8Array | null = null;

  constructor(
    selection: Selection,
    private readonly byFunction: Uint8Array,
  ) {
    const { fn, end } = selection.profile.calls;
    this.end = end;
    this.calls = matchingCalls(fn, selection.sampled, byFunction);
    this.counts = this.countsWithin(selection, 0);
  }

  /** The samples of `part` that have a match in the call `scope` or below it. */
  countsWithin(part: Selection, scope: number): Counts {
    const counts: Counts = [0, 0];
    this.forEachOutermost(scope, (call) => addCounts(counts, part.total, call));
    return counts;
  }

  has(fn: number): boolean {
    return fn !== ALL && this.byFunction[fn] === 1;
  }

  /** Whether the call or one that it leads to matches. */
  atOrBelow(call: number): boolean {
    return nextBit(this.calls, call, this.end[call]) < this.end[call];
  }

  /** Whether the call or one that leads to it matches. */
  atOrAbove(call: number): boolean {
    if (!this.covered) {
      const covered = new Uint8Array(this.end.length);
      this.forEachOutermost(0, (outer) => covered.fill(1, outer, this.end[outer]));
      this.covered = covered;
    }
    return this.covered[call] === 1;
  }

  private forEachOutermost(scope: number, visit: (call: number) => void): void {
    const { calls, end } = this;
    const last = end[scope];
    for (let call = nextBit(calls, Math.max(scope, 1), last); call < last; call = nextBit(calls, end[call], last))
      visit(call);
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
