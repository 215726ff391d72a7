// The colour of a frame: that of its function, or in a diff that of its change.

import { ALL, CalleeFrame, type Frame } from './frames';
import type { Change, Measure, Profile } from './profile';
import type { Counts } from './selection';

export const NEUTRAL = '#dfe2e6';

/** `strength` is from -1, for time that is gone, to 1, for time that is new. */
export function changeColor(strength: number): string {
  const lightness = 88 - 18 * Math.min(1, 2 * Math.abs(strength));
  return `hsl(${strength > 0 ? 8 : 213} 88% ${lightness}%)`;
}

export class Colors {
  private readonly changes: Record<Measure, Map<number, Change>>;
  private readonly dispersion: number;

  constructor(private readonly profile: Profile) {
    const byFunction = (changes: Change[] = []) => new Map(changes.map((change) => [change.fn, change]));
    this.changes = { self: byFunction(profile.changes?.self), total: byFunction(profile.changes?.total) };
    this.dispersion = Math.max(...profile.sides.map(({ dispersion }) => dispersion));
  }

  changeOf(fn: number, measure: Measure): Change | undefined {
    return this.changes[measure].get(fn);
  }

  ofFrame(frame: Frame): string {
    if (frame.fn === ALL) return NEUTRAL;
    const { color } = this.profile.functions[frame.fn];
    if (color) return color;
    const strength = this.strengthOfChange(frame);
    return strength === 0 ? NEUTRAL : changeColor(strength);
  }

  /**
   * 0 unless `diff` found the function's change significant and this frame's samples show it too: a function that
   * got slower for one caller did not for the others.
   */
  strengthOfChange(frame: Frame): number {
    if (frame instanceof CalleeFrame)
      return (
        this.strength(frame, 'total', frame.fn, frame.counts) || this.strength(frame, 'self', frame.fn, frame.self)
      );
    // Callers carry the time of the function that they lead to.
    const [root, innermost = root] = frame.lineage;
    return root.fn === ALL
      ? this.strength(frame, 'self', innermost.fn, frame.counts)
      : this.strength(frame, 'total', root.fn, frame.counts);
  }

  private strength(frame: Frame, measure: Measure, fn: number, [before, after]: Counts): number {
    const change = this.changeOf(fn, measure);
    if (!change) return 0;
    const [{ period: periodBefore }, { period: periodAfter }] = this.profile.sides;
    // With no change, each sample falls into the second recording with this probability.
    const share = periodBefore / (periodBefore + periodAfter);
    const variance = (before + after) * share * (1 - share) * this.dispersion;
    const deviations = (after - (before + after) * share) / Math.sqrt(variance);
    if (!(deviations * Math.sign(change.after - change.before) >= 2)) return 0;
    const longer = Math.max(frame.counts[0] * periodBefore, frame.counts[1] * periodAfter);
    return (after * periodAfter - before * periodBefore) / longer;
  }
}
