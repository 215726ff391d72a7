// The table beside the graph, whatever it lists. Choosing a row shows that function's callers and callees.

import { create, element } from './dom';
import type { Fn } from './profile';
import { briefName, whereText } from './text';

const FIRST_ROWS = 32;

export interface ListRow {
  fn: number;
  cells: { text: string; title?: string; className?: string }[];
  color: string;
  /** From 0 to 1: the length of a bar behind the first cell. */
  share?: number;
}

/** Rows are made only when they are shown. */
export interface ListGroup {
  heading: string;
  size: number;
  row: (index: number) => ListRow;
}

export class List {
  private readonly body = element<HTMLTableSectionElement>('rows');
  private groups: ListGroup[] = [];
  private limit = FIRST_ROWS;
  private current: number | null = null;

  constructor(
    private readonly functions: Fn[],
    private readonly choose: (fn: number) => void,
  ) {
    element('more').onclick = () => {
      const shown = this.body.querySelectorAll('button').length;
      this.limit *= 4;
      this.fill();
      this.body.querySelectorAll('button')[shown]?.focus();
    };
  }

  show(title: string, groups: ListGroup[], note: string): void {
    element('list-title').textContent = title;
    element('list-note').textContent = note;
    this.groups = groups.filter(({ size }) => size > 0);
    this.limit = FIRST_ROWS;
    this.fill();
    element('list').scrollTop = 0;
  }

  mark(fn: number | null): void {
    this.current = fn;
    for (const row of this.body.rows) row.ariaCurrent = String(row.dataset.fn === String(fn));
  }

  private fill(): void {
    const colSpan = element('columns').children.length;
    this.body.replaceChildren();
    for (const { heading, size, row } of this.groups) {
      if (heading) this.body.append(create('tr', {}, create('th', { colSpan }, heading)));
      for (let index = 0; index < Math.min(size, this.limit); ++index) this.body.append(this.rowElement(row(index)));
    }
    const left = this.groups.reduce((sum, { size }) => sum + Math.max(0, size - this.limit), 0);
    Object.assign(element('more'), { hidden: left === 0, textContent: `Show more (${left} left)` });
    this.mark(this.current);
  }

  private rowElement({ fn, cells, color, share = 0 }: ListRow): HTMLElement {
    const each = this.functions[fn];
    const name = briefName(each, cells.length > 2 ? 24 : 32);
    // Every script shares one library, so its file tells more.
    const home = each.line > 0 ? `${each.file.split('/').at(-1)}:${each.line}` : each.library;
    const button = create(
      'button',
      { title: `${each.name}\n${whereText(each)}` },
      name,
      ' ',
      create('small', {}, home),
    );
    const row = create(
      'tr',
      { onclick: () => this.choose(fn) },
      ...cells.map(({ text, ...properties }) => create('td', properties, text)),
      create('td', {}, button),
    );
    row.dataset.fn = String(fn);
    row.style.setProperty('--swatch', color);
    row.style.setProperty('--share', `${100 * share}%`);
    return row;
  }
}
