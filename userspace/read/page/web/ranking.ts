// The significant changes of a diff, or during a search the functions that match.

import { type Colors, changeColor, NEUTRAL } from './colors';
import { create, element, Switch } from './dom';
import { functionView } from './graphs';
import { List, type ListGroup, type ListRow } from './list';
import type { Change, Measure, Profile } from './profile';
import { Memo, type Scene } from './scene';
import { amountsOf, changeText, countText, quantityText, scopeName, unitName } from './text';
import type { Update } from './view';

/** The headings for time, and for other events. */
const GROUPS: [string, string, (change: Change) => boolean][] = [
  ['Slower', 'More', ({ before, after }) => before > 0 && after > before],
  ['New', 'New', ({ before }) => before === 0],
  ['Faster', 'Less', ({ before, after }) => after > 0 && after < before],
  ['Gone', 'Gone', ({ after }) => after === 0],
];

/** What the list of changes is read against. */
function wholeText(profile: Profile): string {
  const { cells, rows, sides, whole } = profile;
  const amounts = [0, 0];
  cells.row.forEach((row, cell) => {
    amounts[rows.side[row]] += cells.samples[cell] * sides[rows.side[row]].period;
  });
  const [before, after] = amounts;
  const figures = `${quantityText(profile, before)} → ${quantityText(profile, after)} (${changeText(before, after)})`;
  if (!whole?.isChanged) return `The whole has no significant change: ${figures}.`;
  const [more, less] = profile.unit === 'time' ? ['is slower', 'is faster'] : ['has more', 'has less'];
  const spread = whole.isSpreadThinly ? ' Most of that is spread thinly over many functions.' : '';
  return `The whole ${after > before ? more : less}: ${figures}.${spread}`;
}

export class Ranking {
  private readonly list: List;
  private readonly measure: Switch<Measure>;
  private readonly filled = new Memo<void>();

  constructor(
    private readonly profile: Profile,
    private readonly changes: Record<Measure, Change[]>,
    private readonly colors: Colors,
    update: Update,
  ) {
    // With both widths, new code and code that is gone can be seen.
    this.list = new List(profile.functions, (fn) => update({ ...functionView(fn), widths: 'both' }));
    this.measure = new Switch('measure', { self: 'Self', total: 'Total' }, (sort) => update({ sort }));
    Object.assign(element('whole'), { hidden: false, textContent: wholeText(profile) });
    element('columns').append(...['Before', 'After', 'Change', 'Function'].map((text) => create('th', {}, text)));
  }

  show(scene: Scene): void {
    const measure = scene.view.sort === 'total' ? 'total' : 'self';
    this.measure.show(measure);
    this.filled.get([measure, scene.matches && scene.functions], () =>
      scene.matches ? this.listMatches(scene, measure) : this.listChanges(measure),
    );
    this.list.mark(scene.view.fn);
  }

  private listChanges(measure: Measure): void {
    const changes = this.changes[measure];
    const groups = GROUPS.map(([ofTime, ofOthers, belongs]) =>
      this.group(this.profile.unit === 'time' ? ofTime : ofOthers, changes.filter(belongs), measure),
    );
    const what = `${measure} ${unitName(this.profile)}`;
    const note =
      changes.length === 0
        ? `No function's ${what} changed by more than sampling noise explains.`
        : `Changes in ${what} beyond sampling noise, over all threads.`;
    this.list.show(countText(changes.length, 'significant change'), groups, note);
  }

  private listMatches({ functions, selection, scope }: Scene, measure: Measure): void {
    const times = functions.map((each): Change => {
      const [before, after] = amountsOf(selection, each[measure]);
      return { fn: each.fn, before, after };
    });
    const name = scopeName(this.profile, scope);
    times.sort((a, b) => b.before + b.after - a.before - a.after);
    this.list.show(
      countText(times.length, 'matching function') + (name && ` within ${name}`),
      [this.group('', times, measure)],
      'A change in grey is not significant.',
    );
  }

  private group(heading: string, changes: Change[], measure: Measure): ListGroup {
    const row = (index: number): ListRow => {
      const { fn, before, after } = changes[index];
      const isSignificant = this.colors.changeOf(fn, measure) !== undefined && before !== after;
      const className = !isSignificant ? 'muted' : after > before ? 'slower' : 'faster';
      return {
        fn,
        cells: [
          { text: quantityText(this.profile, before) },
          { text: quantityText(this.profile, after) },
          { text: changeText(before, after), className },
        ],
        color: isSignificant ? changeColor((after - before) / Math.max(before, after)) : NEUTRAL,
      };
    };
    return { heading, size: changes.length, row };
  }
}
