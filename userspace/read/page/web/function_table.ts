// The functions of one recording, with their self and total time.

import { NEUTRAL } from './colors';
import { create, element } from './dom';
import type { FunctionTotals } from './functions';
import { functionView } from './graphs';
import { List, type ListRow } from './list';
import type { Measure, Profile } from './profile';
import { Memo, type Scene } from './scene';
import { amountText, countText, percentText, scopeName } from './text';
import type { Update, View } from './view';

const COLUMNS: [View['sort'], string][] = [
  ['self', 'Self'],
  ['total', 'Total'],
  ['name', 'Function'],
];

export class FunctionTable {
  private readonly list: List;
  private readonly headers: HTMLElement[];
  private readonly filled = new Memo<void>();

  constructor(
    private readonly profile: Profile,
    update: Update,
  ) {
    this.list = new List(profile.functions, (fn) => update(functionView(fn)));
    this.headers = COLUMNS.map(([sort, text]) =>
      create('th', {}, create('button', { title: `Sort by ${sort}`, onclick: () => update({ sort }) }, text)),
    );
    element('columns').append(...this.headers);
  }

  show(scene: Scene): void {
    this.filled.get([scene.functions, scene.view.sort], () => this.fill(scene));
    this.list.mark(scene.view.fn);
  }

  private fill({ functions, view: { sort }, selection, matches, scope }: Scene): void {
    COLUMNS.forEach(([column], index) => {
      this.headers[index].ariaSort = column !== sort ? null : sort === 'name' ? 'ascending' : 'descending';
    });
    const sorted = functions.toSorted(this.order(sort));
    const [whole] = scope.counts;
    const mostSelf = functions.reduce((most, { self }) => Math.max(most, self[0]), 1);
    const row = (index: number): ListRow => {
      const each = sorted[index];
      const cell = (measure: Measure) => ({
        text: percentText(each[measure][0], whole),
        title: amountText(selection, each[measure], scope.counts),
      });
      const color = this.profile.functions[each.fn].color ?? NEUTRAL;
      return { fn: each.fn, cells: [cell('self'), cell('total')], color, share: each.self[0] / mostSelf };
    };
    const title = countText(sorted.length, matches ? 'matching function' : 'function');
    const name = scopeName(this.profile, scope);
    this.list.show(name ? `${title} within ${name}` : title, [{ heading: '', size: sorted.length, row }], '');
  }

  private order(sort: View['sort']): (a: FunctionTotals, b: FunctionTotals) => number {
    const { functions } = this.profile;
    if (sort === 'name') return (a, b) => functions[a.fn].name.localeCompare(functions[b.fn].name);
    return (a, b) => b[sort][0] - a[sort][0] || b.total[0] - a.total[0] || b.self[0] - a.self[0];
  }
}
