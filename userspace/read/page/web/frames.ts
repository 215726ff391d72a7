// The trees that are drawn. A frame finds its children when it is first asked, so only what is seen costs time.

import type { Matches } from './search';
import { addCounts, type Counts, type CountsByCall, type Selection } from './selection';
import type { Path } from './view';

/** The function of a root that stands for all samples. */
export const ALL = -1;

export abstract class Frame {
  readonly depth: number;
  readonly counts: Counts = [0, 0];
  weight = 0;
  /** The weight that lies to its left. */
  start = 0;
  private found: Frame[] | null = null;

  constructor(
    protected readonly selection: Selection,
    readonly parent: Frame | null,
    readonly fn: number,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** The widest first. */
  get children(): Frame[] {
    if (this.found) return this.found;
    this.found = [...this.findChildren()].filter((child) => child.weight > 0);
    this.found.sort((a, b) => b.weight - a.weight || a.fn - b.fn);
    let start = this.start;
    for (const child of this.found) {
      child.start = start;
      start += child.weight;
    }
    return this.found;
  }

  /** From the root to this frame. */
  get lineage(): Frame[] {
    const frames: Frame[] = [];
    for (let frame: Frame | null = this; frame; frame = frame.parent) frames.push(frame);
    return frames.reverse();
  }

  get path(): Path {
    return this.lineage.slice(1).map((frame) => frame.fn);
  }

  /** As far along the path as there are samples. */
  follow(path: Path): Frame {
    let frame: Frame = this;
    for (const fn of path) {
      const child = frame.children.find((each) => each.fn === fn);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  /** Whether it or a frame beyond it matches. */
  abstract leadsTo(matches: Matches): boolean;

  protected abstract findChildren(): Iterable<Frame>;

  protected count(counts: CountsByCall, call: number): void {
    addCounts(this.counts, counts, call);
    this.weight = this.selection.weigh(this.counts);
  }
}

/** Its children are what it calls. */
export class CalleeFrame extends Frame {
  readonly calls: number[] = [];

  static root(selection: Selection, fn: number, calls: number[]): CalleeFrame {
    const root = new CalleeFrame(selection, null, fn);
    for (const call of calls) root.add(call);
    return root;
  }

  get self(): Counts {
    const sum: Counts = [0, 0];
    for (const call of this.calls) addCounts(sum, this.selection.self, call);
    return sum;
  }

  leadsTo(matches: Matches): boolean {
    for (const call of this.calls) if (matches.atOrBelow(call)) return true;
    return false;
  }

  protected findChildren(): Iterable<Frame> {
    const { fn, end } = this.selection.profile.calls;
    const children = new Map<number, CalleeFrame>();
    for (const call of this.calls)
      for (let callee = call + 1; callee < end[call]; callee = end[callee]) {
        if (!this.selection.sampled[callee]) continue;
        const child = children.get(fn[callee]) ?? new CalleeFrame(this.selection, this, fn[callee]);
        children.set(child.fn, child);
        child.add(callee);
      }
    return children.values();
  }

  private add(call: number): void {
    this.calls.push(call);
    this.count(this.selection.total, call);
  }
}

/** Its children are what calls it. It carries the samples of some calls, its origins, towards the root of their stacks. */
export class CallerFrame extends Frame {
  readonly origins: number[] = [];
  private readonly nextCalls: number[] = [];

  private constructor(
    selection: Selection,
    parent: Frame | null,
    fn: number,
    private readonly carried: CountsByCall,
  ) {
    super(selection, parent, fn);
  }

  /** The stacks through `scope`, from their innermost functions on. */
  static inverted(selection: Selection, scope: number): CallerFrame {
    const { calls, rows } = selection.profile;
    const root = new CallerFrame(selection, null, ALL, selection.self);
    for (const call of new Set(rows.call))
      if (call >= scope && call < calls.end[scope] && selection.self.some((self) => self[call] > 0))
        root.add(call, call);
    return root;
  }

  static root(selection: Selection, fn: number, calls: number[]): CallerFrame {
    const root = new CallerFrame(selection, null, fn, selection.total);
    for (const call of calls) root.add(call, selection.profile.calls.caller[call]);
    return root;
  }

  leadsTo(matches: Matches): boolean {
    return matches.has(this.fn) || this.nextCalls.some((call) => matches.atOrAbove(call));
  }

  protected findChildren(): Iterable<Frame> {
    const { fn, caller } = this.selection.profile.calls;
    const children = new Map<number, CallerFrame>();
    this.nextCalls.forEach((call, index) => {
      if (call === 0) return;
      const child = children.get(fn[call]) ?? new CallerFrame(this.selection, this, fn[call], this.carried);
      children.set(child.fn, child);
      child.add(this.origins[index], caller[call]);
    });
    return children.values();
  }

  private add(origin: number, nextCall: number): void {
    this.origins.push(origin);
    this.nextCalls.push(nextCall);
    this.count(this.carried, origin);
  }
}
