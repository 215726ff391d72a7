// Numbers and functions in words.

import { ALL, type Frame } from './frames';
import type { Fn, Profile } from './profile';
import type { Counts, Selection } from './selection';

function durationText(seconds: number): string {
  if (seconds === 0) return '0';
  if (seconds >= 99.95) return `${seconds.toFixed(0)} s`;
  return seconds >= 0.9995 ? `${seconds.toPrecision(3)} s` : `${Number((1000 * seconds).toPrecision(3))} ms`;
}

function bytesText(bytes: number): string {
  if (bytes < 999.5) return `${bytes.toFixed(0)} B`;
  let prefix = 0;
  let scaled = bytes / 1024;
  for (; scaled >= 999.5 && prefix < 5; ++prefix) scaled /= 1024;
  return `${scaled.toFixed(scaled < 9.995 ? 2 : scaled < 99.95 ? 1 : 0)} ${'KMGTPE'[prefix]}iB`;
}

/** Seconds, bytes or occurrences, whichever the profile counts. */
export function quantityText({ unit }: Profile, amount: number): string {
  return unit === 'time' ? durationText(amount) : unit === 'bytes' ? bytesText(amount) : amount.toFixed(0);
}

/** "time", "page-faults" or "live bytes" */
export function unitName({ unit, event, heapMeasure }: Profile): string {
  return unit === 'time' ? 'time' : unit === 'bytes' ? `${heapMeasure} bytes` : event;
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

export function amountsOf({ profile }: Selection, counts: Counts): number[] {
  return profile.sides.map(({ period }, side) => counts[side] * period);
}

/** "120 ms, 4.0%, 120 samples", or in a diff "120 ms → 180 ms (+50%)". */
export function amountText(selection: Selection, counts: Counts, whole = selection.whole): string {
  const [first, second] = amountsOf(selection, counts);
  const { profile } = selection;
  const amount = quantityText(profile, first);
  if (profile.changes) return `${amount} → ${quantityText(profile, second)} (${changeText(first, second)})`;
  const share = percentText(counts[0], whole[0]);
  if (profile.unit === 'time') return `${amount}, ${share}, ${countText(counts[0], 'sample')}`;
  return profile.unit === 'bytes' ? `${amount}, ${share}` : `${amount} ${profile.event}, ${share}`;
}

/** "/src/app.js:12 in [jit]" */
export function whereText({ library, file, line }: Fn): string {
  return [file && line ? `${file}:${line}` : file, library].filter(Boolean).join(' in ');
}

/** Empty for the frame of all samples. */
export function scopeName({ functions }: Profile, { fn }: Frame): string {
  return fn === ALL ? '' : briefName(functions[fn], 24);
}

/** With its place, if another function has its name. */
export function placedName({ name, place }: Fn): string {
  return place ? `${name} (${place})` : name;
}

/** Without parameters, if those make it too long for a list. */
export function briefName({ name, shorter }: Fn, room = 36): string {
  return [name, ...shorter].find((form) => form.length <= room) ?? shorter.at(-1) ?? name;
}
