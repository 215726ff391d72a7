// What a view shows. Each part is kept until a choice that it depends on changes.

import { ALL, CalleeFrame, CallerFrame, type Frame } from './frames';
import { type FunctionTotals, functionTotals, outermostCalls } from './functions';
import { Finder, type Found } from './pattern';
import type { Profile } from './profile';
import { Matches } from './search';
import { type Counts, Selection } from './selection';
import type { View } from './view';

export interface Scene {
  view: View;
  selection: Selection;
  /** Where the top-down graph is zoomed to. Inverting, the list and a function's callers keep within it. */
  zoomed: Frame;
  /** Where the main graph, top-down or inverted, is zoomed to. */
  main: Frame;
  /** Likewise for the graphs of one function, which take its place. */
  around: { callers: Frame; callees: Frame } | null;
  matches: Matches | null;
  found: Found;
  /** The frame whose samples the list and the search's share are of: the zoom, before any steps through matches. */
  scope: Frame;
  /** Its samples that hold a match. */
  matched: Counts;
  /** Those within the scope; if there is a search, those that match. */
  functions: FunctionTotals[];
  /** The frame that the graphs of one function keep within. */
  aroundWithin: Frame;
}

/** Remembers one value, and makes it anew when its keys differ from the last ones. */
export class Memo<Value> {
  private last: { keys: unknown[]; value: Value } | null = null;

  get(keys: unknown[], make: () => Value): Value {
    if (!this.last?.keys.every((key, index) => key === keys[index])) this.last = { keys, value: make() };
    return this.last.value;
  }
}

export class Stage {
  private readonly finder: Finder;
  private readonly selection = new Memo<Selection>();
  private readonly topDown = new Memo<Frame>();
  private readonly inverted = new Memo<Frame>();
  private readonly around = new Memo<{ callers: Frame; callees: Frame }>();
  private readonly matches = new Memo<Matches | null>();
  private readonly part = new Memo<Selection>();
  private readonly totals = new Memo<FunctionTotals[]>();
  private readonly listed = new Memo<FunctionTotals[]>();

  /** `onChange` is called when the scene of the same view has become another. */
  constructor(
    private readonly profile: Profile,
    onChange: () => void,
  ) {
    this.finder = new Finder(profile.functions, onChange);
  }

  sceneOf(view: View): Scene {
    const chosen = [view.thread, view.state, view.heap, view.from, view.to, view.shortest, view.longest, view.widths];
    const selection = this.selection.get(chosen, () => new Selection(this.profile, view));
    const found = this.finder.find(view.search.trim());
    const { marks } = found;
    const matches = this.matches.get([selection, marks], () => marks && new Matches(selection, marks));

    const zoomed = this.topDown.get([selection], () => CalleeFrame.root(selection, ALL, [0])).follow(view.zoom);
    const zoomedCall = (zoomed as CalleeFrame).calls[0];
    const main =
      view.direction === 'down'
        ? zoomed
        : this.inverted.get([zoomed], () => CallerFrame.inverted(selection, zoomedCall)).follow(view.invertedZoom);

    // Stepping through matches zooms, and must not shorten their list.
    const unstepped = main.lineage[view.steppedFrom ?? main.depth] ?? main;
    const scope = unstepped instanceof CallerFrame && !unstepped.parent ? zoomed : unstepped;
    const aroundWithin = scope instanceof CalleeFrame ? scope : (zoomed as CalleeFrame);
    const [scopeCall] = aroundWithin.calls;
    const part = this.part.get([scope], () =>
      scope instanceof CallerFrame ? selection.endingIn(scope.origins) : selection,
    );
    const totals = this.totals.get([scope], () => functionTotals(part, scopeCall));
    const functions = this.listed.get([totals, matches], () => totals.filter(({ fn }) => matches?.has(fn) ?? true));
    const matched = (scope.parent ? matches?.countsWithin(part, scopeCall) : matches?.counts) ?? [0, 0];
    const around = this.graphsAround(view, selection, scopeCall);
    return { view, selection, zoomed, main, around, matches, found, scope, matched, functions, aroundWithin };
  }

  private graphsAround({ fn, callersZoom, calleesZoom }: View, selection: Selection, scope: number): Scene['around'] {
    if (fn === null) return null;
    const { callers, callees } = this.around.get([selection, scope, fn], () => {
      const calls = outermostCalls(selection, scope, fn);
      return { callers: CallerFrame.root(selection, fn, calls), callees: CalleeFrame.root(selection, fn, calls) };
    });
    return { callers: callers.follow(callersZoom), callees: callees.follow(calleesZoom) };
  }
}
