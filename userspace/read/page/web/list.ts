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

/** One row of the table. Changing its texts takes the browser far less time than making it anew. */
class Line {
  private readonly figures: Text[];
  private readonly name = new Text();
  private readonly home = new Text();
  private readonly swatch = create('i');
  private readonly button = create('button', {}, this.swatch, this.name, ' ', create('small', {}, this.home));
  private readonly row: HTMLTableRowElement;

  constructor(figures: number, choose: (fn: number) => void) {
    this.figures = Array.from({ length: figures }, () => new Text());
    const cells = [...this.figures, this.button].map((content) => create('td', {}, content));
    this.row = create('tr', { onclick: () => choose(Number(this.row.dataset.fn)) }, ...cells);
  }

  show({ fn, cells, color, share = 0 }: ListRow, shown: Fn): HTMLElement {
    const write = (node: Text, text: string) => {
      if (node.data !== text) node.data = text;
    };
    cells.forEach(({ text, ...properties }, index) => {
      write(this.figures[index], text);
      Object.assign(this.row.cells[index], properties);
    });
    write(this.name, briefName(shown, cells.length > 2 ? 24 : 32));
    // Every script shares one library, so its file tells more.
    const isScript = shown.kind !== 'native' && shown.line > 0;
    write(this.home, shown.place || (isScript ? `${shown.file.split('/').at(-1)}:${shown.line}` : shown.library));
    this.button.title = `${shown.name}\n${whereText(shown)}`;
    this.swatch.style.backgroundColor = color;
    this.row.cells[0].style.backgroundSize = `${100 * share}%`;
    this.row.dataset.fn = String(fn);
    return this.row;
  }
}

export class List {
  private readonly body = element<HTMLTableSectionElement>('rows');
  private readonly lines: Line[] = [];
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
    const wanted: HTMLElement[] = [];
    let used = 0;
    for (const { heading, size, row } of this.groups) {
      if (heading) wanted.push(create('tr', {}, create('th', { colSpan }, heading)));
      for (let index = 0; index < Math.min(size, this.limit); ++index) {
        this.lines[used] ??= new Line(colSpan - 1, this.choose);
        const each = row(index);
        wanted.push(this.lines[used++].show(each, this.functions[each.fn]));
      }
    }
    const kept = new Set(wanted);
    for (const row of [...this.body.rows]) if (!kept.has(row)) row.remove();
    wanted.forEach((row, index) => {
      if (this.body.children[index] !== row) this.body.insertBefore(row, this.body.children[index] ?? null);
    });

    const left = this.groups.reduce((sum, { size }) => sum + Math.max(0, size - this.limit), 0);
    Object.assign(element('more'), { hidden: left === 0, textContent: `Show more (${left} left)` });
    this.mark(this.current);
  }
}
