// The choice of thread, state, heap measure, widths and direction.

import { element, Switch } from './dom';
import { functionView } from './graphs';
import { HEAP_MEASURES, hasHeapMeasures, heapMeasuresOf, type Profile } from './profile';
import type { Scene } from './scene';
import { threadLabel } from './selection';
import { quantityText } from './text';
import type { Update, View } from './view';

/** The busiest first. Threads that share a name can be chosen together or alone. */
function threadOptions(profile: Profile): HTMLOptionElement[] {
  const { threads, cells, rows, sides } = profile;
  const members = threads.map((thread) => ({ thread, running: 0 }));
  cells.row.forEach((row, cell) => {
    if (!rows.waiting[row] && ['allocated', 'managed'].includes(HEAP_MEASURES[rows.measure[row]]))
      members[rows.thread[row]].running += cells.samples[cell] * sides[rows.side[row]].period;
  });
  const groups = new Map<string, { members: typeof members; running: number }>();
  for (const member of members.sort((a, b) => b.running - a.running)) {
    const name = threadLabel({ ...member.thread, tid: 0 });
    const group = groups.get(name) ?? { members: [], running: 0 };
    groups.set(name, group);
    group.members.push(member);
    group.running += member.running;
  }

  const what = { time: 'of CPU', occurrences: profile.event, bytes: 'allocated' }[profile.unit];
  const option = (text: string, running: number, value = text) =>
    new Option(sides.length === 1 ? `${text}: ${quantityText(profile, running)} ${what}` : text, value);
  return [...groups]
    .sort(([, a], [, b]) => b.running - a.running)
    .flatMap(([name, { members, running }]) => {
      const each = (indent: string) =>
        members.map(({ thread, running }) => option(indent + threadLabel(thread), running, threadLabel(thread)));
      return members.length === 1
        ? each('')
        : [option(`${name} × ${members.length}`, running, name), ...each('\u2003')];
    });
}

export class Toolbar {
  private readonly thread = element<HTMLSelectElement>('thread');
  private readonly direction: Switch<View['direction']>;
  private readonly state: Switch<View['state']> | null = null;
  private readonly heap: Switch<View['heap']> | null = null;
  private readonly widths: Switch<View['widths']> | null = null;

  constructor(
    private readonly profile: Profile,
    update: Update,
  ) {
    this.thread.add(new Option('All threads', ''));
    for (const option of threadOptions(profile)) this.thread.add(option);
    this.thread.onchange = () => update({ thread: this.thread.value });
    this.direction = new Switch('direction', { down: 'Top down', inverted: 'Inverted' }, (direction) =>
      update({ direction, ...functionView(null) }),
    );
    if (profile.rows.waiting.includes(1))
      this.state = new Switch('state', { running: 'Running', waiting: 'Waiting', both: 'Both' }, (state) =>
        update({ state }),
      );
    if (hasHeapMeasures(profile)) {
      const labels = Object.fromEntries(heapMeasuresOf(profile).map((measure) => [measure, measure]));
      this.heap = new Switch('heap', labels as Record<View['heap'], string>, (heap) => update({ heap }));
    }
    if (profile.changes)
      this.widths = new Switch('widths', { both: 'Before + after', before: 'Before', after: 'After' }, (widths) =>
        update({ widths }),
      );
  }

  show({ view, selection }: Scene): void {
    // An address may name a thread in a way that the list does not.
    if (![...this.thread.options].some(({ value }) => value === view.thread))
      this.thread.add(new Option(view.thread, view.thread));
    this.thread.value = view.thread;
    this.direction.show(view.direction);
    this.widths?.show(view.widths);
    const text = (amount: number) => quantityText(this.profile, amount);
    const [allocated, peak, live, growth, managed] = selection.bytes.map(text);
    this.heap?.show(view.heap, {
      allocated: `Allocated ${allocated}`,
      peak: `At the peak ${peak}`,
      live: `Live at the end ${live}`,
      growth: `Growing ${growth}`,
      managed: `Managed ${managed}`,
    });
    const { running, waiting } = selection.seconds;
    const times = { running: `Running ${text(running)}`, waiting: `Waiting ${text(waiting)}` };
    this.state?.show(view.state, this.profile.changes ? {} : times);
  }
}
