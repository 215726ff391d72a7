// Time by function. A sample counts once towards a total, however often its stack holds the function.

import type { Measure } from './profile';
import type { Counts, Selection } from './selection';

export interface FunctionTotals extends Record<Measure, Counts> {
  fn: number;
}

function sumSide(selection: Selection, side: number, scope: number): Record<Measure, Float64Array> {
  const { functions, calls } = selection.profile;
  const { fn, end } = calls;
  const [selfByCall, totalByCall] = [selection.self[side], selection.total[side]];
  const self = new Float64Array(functions.length);
  const total = new Float64Array(functions.length);
  const countedUntil = new Uint32Array(functions.length);
  for (let call = Math.max(scope, 1); call < end[scope]; ++call) {
    self[fn[call]] += selfByCall[call];
    if (call < countedUntil[fn[call]]) continue;
    total[fn[call]] += totalByCall[call];
    countedUntil[fn[call]] = end[call];
  }
  return { self, total };
}

/** Of the functions that have samples in the call `scope` and below it. */
export function functionTotals(selection: Selection, scope: number): FunctionTotals[] {
  const { sides, functions } = selection.profile;
  const [first, second] = sides.map((_, side) => sumSide(selection, side, scope));
  const counts = (measure: Measure, fn: number): Counts => [first[measure][fn], second?.[measure][fn] ?? 0];
  return functions
    .map((_, fn) => ({ fn, self: counts('self', fn), total: counts('total', fn) }))
    .filter(({ total }) => total[0] + total[1] > 0);
}

/** The sampled calls of `fn` within `scope` that no other call of it leads to. */
export function outermostCalls(selection: Selection, scope: number, fn: number): number[] {
  const { calls } = selection.profile;
  const found: number[] = [];
  for (let call = Math.max(scope, 1); call < calls.end[scope]; ++call) {
    if (calls.fn[call] !== fn) continue;
    if (selection.sampled[call]) found.push(call);
    call = calls.end[call] - 1;
  }
  return found;
}
