// Everything that the reader has chosen. It lives in the address, so that a reload, Back and a sent link keep it.

import { HEAP_MEASURES, type HeapMeasure, hasHeapMeasures, type Profile } from './profile';

/** The functions that lead from a graph's root to one of its frames. */
export type Path = readonly number[];

export interface View {
  thread: string; // empty: all
  state: 'running' | 'waiting' | 'both';
  heap: HeapMeasure;
  from: number | null;
  to: number | null;
  shortest: number | null; // the durations of the chosen requests, which take the place of a range of time
  longest: number | null;
  widths: 'both' | 'before' | 'after';
  zoom: Path;
  direction: 'down' | 'inverted';
  invertedZoom: Path;
  fn: number | null; // the function whose callers and callees are shown
  callersZoom: Path;
  calleesZoom: Path;
  search: string;
  steppedFrom: number | null; // the depth of the zoom from which stepping through matches has zoomed further
  sort: 'self' | 'total' | 'name';
}

export type Update = (change: Partial<View>) => void;

function firstView(profile: Profile): View {
  // Waits would bury the CPU time. A diff starts with all the time that its changes were found in.
  const onlyRunning = !profile.changes && profile.rows.waiting.includes(0);
  return {
    thread: '',
    state: onlyRunning ? 'running' : 'both',
    heap: profile.heapMeasure,
    from: null,
    to: null,
    shortest: null,
    longest: null,
    widths: 'both',
    zoom: [],
    direction: 'down',
    invertedZoom: [],
    fn: null,
    callersZoom: [],
    calleesZoom: [],
    search: '',
    steppedFrom: null,
    // No function's own time tells of a change that is spread over many, but their callers' totals do.
    sort: profile.whole?.isSpreadThinly && profile.changes?.total.length ? 'total' : 'self',
  };
}

export class Address {
  private readonly first: View;
  private isTyping = false;

  constructor(
    private readonly profile: Profile,
    private readonly show: (view: View) => void,
  ) {
    this.first = firstView(profile);
    addEventListener('popstate', () => {
      this.isTyping = false;
      show(this.view());
    });
  }

  /** What the address lacks or has wrong is as on first opening. */
  view(): View {
    const { first, profile } = this;
    const fields = new URLSearchParams(location.hash.slice(1));
    const choice = <Key extends keyof View>(key: Key, options: View[Key][]): View[Key] =>
      options.find((option) => option === fields.get(key)) ?? first[key];
    const number = (key: keyof View, isValid: (value: number) => boolean): number | null => {
      const value = Number.parseFloat(fields.get(key) ?? '');
      return isValid(value) ? value : null;
    };
    const path = (key: keyof View): Path => fields.get(key)?.split('.').map(Number) ?? [];
    const isTime = (value: number) => !profile.changes && Number.isFinite(value);
    return {
      thread: fields.get('thread') ?? '',
      state: profile.rows.waiting.includes(1) ? choice('state', ['running', 'waiting', 'both']) : first.state,
      heap: choice('heap', hasHeapMeasures(profile) ? [...HEAP_MEASURES] : []),
      from: number('from', isTime),
      to: number('to', isTime),
      shortest: number('shortest', isTime),
      longest: number('longest', isTime),
      widths: choice('widths', profile.changes ? ['before', 'after'] : []),
      zoom: path('zoom'),
      direction: choice('direction', ['inverted']),
      invertedZoom: path('invertedZoom'),
      fn: number('fn', (value) => value in profile.functions),
      callersZoom: path('callersZoom'),
      calleesZoom: path('calleesZoom'),
      search: fields.get('search') ?? '',
      steppedFrom: number('steppedFrom', (value) => Number.isInteger(value) && value >= 0),
      sort: choice('sort', profile.changes ? ['self', 'total'] : ['total', 'name']),
    };
  }

  readonly update: Update = (change) => {
    const before = this.view();
    const endsStepping = change.search === '' || ['zoom', 'invertedZoom', 'direction'].some((key) => key in change);
    const ended = {
      ...(endsStepping && { steppedFrom: null }),
      ...('from' in change && { shortest: null, longest: null }),
    };
    const fragment = this.fragmentOf({ ...before, ...ended, ...change });
    if (fragment !== this.fragmentOf(before)) {
      // A search is one step of the history, however many keys it took.
      const isTyping = 'search' in change;
      history[isTyping && this.isTyping ? 'replaceState' : 'pushState'](null, '', fragment);
      this.isTyping = isTyping;
    }
    this.show(this.view());
  };

  private fragmentOf(view: View): string {
    const text = (value: View[keyof View]) => (Array.isArray(value) ? value.join('.') : String(value));
    const changed = (Object.keys(view) as (keyof View)[]).filter((key) => text(view[key]) !== text(this.first[key]));
    return `#${new URLSearchParams(changed.map((key) => [key, text(view[key])]))}`;
  }
}
