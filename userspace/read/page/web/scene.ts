// What a view shows. Each part is kept until a choice that it depends on changes.

import { ALL, CalleeFrame, CallerFrame, type Frame } from './frames';
import { type FunctionTotals, functionTotals, outermostCalls } from './functions';
import { Finder } from './pattern';
import type { Profile } from './profile';
import { Matches } from './search';
import { Selection } from './selection';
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
  searchError: string;
  /** Those that match, if there is a search. */
  functions: FunctionTotals[];
  isListZoomed: boolean;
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
  private readonly search = new Memo<Pick<Scene, 'matches' | 'searchError'>>();
  private readonly totals = new Memo<FunctionTotals[]>();
  private readonly listed = new Memo<FunctionTotals[]>();

  constructor(private readonly profile: Profile) {
    this.finder = new Finder(profile.functions);
  }

  sceneOf(view: View): Scene {
    const chosen = [view.thread, view.state, view.heap, view.from, view.to, view.widths];
    const selection = this.selection.get(chosen, () => new Selection(this.profile, view));
    const search = view.search.trim();
    const { matches, searchError } = this.search.get([selection, search], () => this.find(selection, search));

    const zoomed = this.topDown.get([selection], () => CalleeFrame.root(selection, ALL, [0])).follow(view.zoom);
    const zoomedCall = (zoomed as CalleeFrame).calls[0];
    const main =
      view.direction === 'down'
        ? zoomed
        : this.inverted.get([zoomed], () => CallerFrame.inverted(selection, zoomedCall)).follow(view.invertedZoom);

    // Stepping through matches zooms, and must not shorten their list.
    const scope = matches && view.direction === 'down' ? 0 : zoomedCall;
    const totals = this.totals.get([selection, scope], () => functionTotals(selection, scope));
    const functions = this.listed.get([totals, matches], () => totals.filter(({ fn }) => matches?.has(fn) ?? true));
    const around = this.graphsAround(view, selection, scope);
    return { view, selection, zoomed, main, around, matches, searchError, functions, isListZoomed: scope !== 0 };
  }

  private find(selection: Selection, search: string): Pick<Scene, 'matches' | 'searchError'> {
    try {
      return { matches: search === '' ? null : new Matches(selection, this.finder.find(search)), searchError: '' };
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      return { matches: null, searchError: error.message };
    }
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
