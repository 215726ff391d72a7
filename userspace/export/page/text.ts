// Numbers and functions in words.

import type { Fn } from './profile';
import type { Counts, Selection } from './selection';

export function durationText(seconds: number): string {
  if (seconds === 0) return '0';
  if (seconds >= 99.95) return `${seconds.toFixed(0)} s`;
  return seconds >= 0.9995 ? `${seconds.toPrecision(3)} s` : `${Number((1000 * seconds).toPrecision(3))} ms`;
}

/** Only all is "100%", and only nothing is "0%". */
export function percentText(part: number, whole: number): string {
  if (part === 0) return '0%';
  if (part >= whole) return '100%';
  const percent = (100 * part) / whole;
  return percent < 0.05 ? '<0.1%' : `${Math.min(percent, 99.9).toFixed(1)}%`;
}

export function changeText(before: number, after: number): string {
  if (before === after) return '0%';
  if (before === 0) return 'new';
  if (after === 0) return 'gone';
  const percent = (100 * Math.abs(after - before)) / before;
  return `${after > before ? '+' : '−'}${percent.toFixed(percent < 10 ? 1 : 0)}%`;
}

export function countText(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

export function secondsOf({ profile }: Selection, counts: Counts): number[] {
  return profile.sides.map(({ period }, side) => counts[side] * period);
}

/** "120 ms, 4.0%, 120 samples", or in a diff "120 ms → 180 ms (+50%)". */
export function amountText(selection: Selection, counts: Counts): string {
  const [first, second] = secondsOf(selection, counts);
  return selection.profile.changes
    ? `${durationText(first)} → ${durationText(second)} (${changeText(first, second)})`
    : `${durationText(first)}, ${percentText(counts[0], selection.whole[0])}, ${countText(counts[0], 'sample')}`;
}

/** "/src/app.js:12 in [jit]" */
export function whereText({ library, file, line }: Fn): string {
  return [file && line ? `${file}:${line}` : file, library].filter(Boolean).join(' in ');
}

/** Without parameters, if those make it too long for a list. */
export function briefName({ name, shorter }: Fn, room = 36): string {
  return [name, ...shorter].find((form) => form.length <= room) ?? shorter.at(-1) ?? name;
}
