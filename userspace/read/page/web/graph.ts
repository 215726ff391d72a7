// One flame graph on the page: scrolling, the pointer and the keyboard.

import { blankCanvas, create } from './dom';
import { ALL, type Frame } from './frames';
import { Layout } from './layout';
import { type Painter, ROW_HEIGHT } from './painter';
import type { Scene } from './scene';
import type { Tip } from './tip';
import type { Path } from './view';

export interface GraphOptions {
  label: string;
  painter: Painter;
  tip: Tip;
  zoom: (path: Path) => void;
  openFunction: (fn: number) => void;
}

export class Graph {
  private readonly canvas = create('canvas');
  private readonly spacer = create('div');
  private readonly scroller: HTMLElement;
  private readonly growsUpward: boolean;
  private shown: { scene: Scene; layout: Layout } | null = null;
  private cursor: Frame | undefined;

  constructor(
    private readonly host: HTMLElement,
    private readonly options: GraphOptions,
  ) {
    this.growsUpward = host.classList.contains('upward');
    this.scroller = create(
      'div',
      {
        className: 'scroller',
        tabIndex: 0,
        role: 'application',
        ariaLabel: `${options.label}. Arrows move, Enter zooms.`,
        onscroll: () => this.paint(),
        onmousemove: (event) => this.point(this.frameUnder(event), event),
        onwheel: () => this.point(undefined),
        onmouseleave: () => this.point(undefined),
        // By the second click of a double click, another frame lies under the pointer.
        onclick: (event) => event.detail < 2 && this.zoomTo(this.frameUnder(event)),
        onkeydown: (event) => this.press(event),
        onfocus: () => this.scroller.matches(':focus-visible') && this.moveTo(this.shown?.layout.zoomed),
        onblur: () => this.point(undefined),
      },
      this.spacer,
    );
    host.append(this.canvas, this.scroller);
    new ResizeObserver(() => this.shown && this.show(this.shown.scene, this.shown.layout.zoomed)).observe(
      this.scroller,
    );
  }

  show(scene: Scene, zoomed: Frame): void {
    const before = this.shown?.layout;
    const width = this.scroller.clientWidth;
    const layout = before?.zoomed === zoomed && before.width === width ? before : new Layout(zoomed, width);
    this.shown = { scene, layout };
    this.spacer.style.height = `${layout.rows.length * ROW_HEIGHT}px`;
    if (before?.zoomed !== zoomed) {
      // Some of what leads to the frame, and room for what follows it.
      const y = zoomed.depth * ROW_HEIGHT;
      const height = this.scroller.clientHeight;
      if (y < this.scrolled || y > this.scrolled + height / 2)
        this.scrolled = y - ROW_HEIGHT * Math.floor(height / 3 / ROW_HEIGHT);
      this.cursor = undefined;
      this.options.tip.hide();
      if (this.scroller.matches(':focus-visible')) this.moveTo(zoomed);
    }
    this.paint();
  }

  /** Call it before show(), so that each graph knows its size. */
  setVisible(isVisible: boolean): void {
    this.host.hidden = !isVisible;
    if (!isVisible) this.shown = null;
  }

  focus(): void {
    this.scroller.focus({ preventScroll: true });
  }

  /** How far the root is out of sight. */
  private get scrolled(): number {
    return Math.abs(this.scroller.scrollTop);
  }

  private set scrolled(pixels: number) {
    this.scroller.scrollTop = Math.max(pixels, 0) * (this.growsUpward ? -1 : 1);
  }

  private topOf(depth: number): number {
    const fromRoot = depth * ROW_HEIGHT - Math.round(this.scrolled);
    return this.growsUpward ? this.scroller.clientHeight - ROW_HEIGHT - fromRoot : fromRoot;
  }

  private paint(): void {
    if (!this.shown) return;
    const { layout, scene } = this.shown;
    const { painter } = this.options;
    const height = this.scroller.clientHeight;
    Object.assign(this.canvas.style, { width: `${layout.width}px`, height: `${height}px` });
    const context = blankCanvas(this.canvas, layout.width, height);
    if (layout.rows.length === 0) painter.message(context, 'There are no samples to show.', this.topOf(0));
    const first = Math.floor(this.scrolled / ROW_HEIGHT);
    const end = Math.min(layout.rows.length, first + height / ROW_HEIGHT + 1);
    for (let depth = first; depth < end; ++depth)
      painter.paintRow(context, layout, depth, this.topOf(depth), scene.matches);
    if (this.cursor) painter.outline(context, layout, this.cursor, this.topOf(this.cursor.depth));
  }

  private frameUnder({ clientX, clientY }: MouseEvent): Frame | undefined {
    const { left, top, bottom } = this.scroller.getBoundingClientRect();
    const fromRoot = (this.growsUpward ? bottom - clientY : clientY - top) + this.scrolled;
    return this.shown?.layout.frameAt(clientX - left, Math.floor(fromRoot / ROW_HEIGHT));
  }

  private point(frame: Frame | undefined, at = { clientX: 0, clientY: 0 }): void {
    if (frame && this.shown) this.options.tip.show(this.shown.scene.selection, frame, at.clientX, at.clientY);
    else this.options.tip.hide();
    if (frame === this.cursor) return;
    this.cursor = frame;
    this.scroller.style.cursor = frame ? 'pointer' : '';
    this.paint();
  }

  private moveTo(frame: Frame | undefined): void {
    if (!frame || !this.shown?.layout.rows.length) return;
    const y = frame.depth * ROW_HEIGHT;
    this.scrolled = Math.min(y, Math.max(this.scrolled, y + ROW_HEIGHT - this.scroller.clientHeight));
    const { left, top } = this.scroller.getBoundingClientRect();
    this.point(frame, {
      clientX: left + this.shown.layout.leftOf(frame),
      clientY: top + this.topOf(frame.depth) + ROW_HEIGHT / 2,
    });
  }

  private zoomTo(frame: Frame | undefined): void {
    if (frame) this.options.zoom(frame.path);
  }

  private press(event: KeyboardEvent): void {
    if (!this.shown || event.altKey || event.ctrlKey || event.metaKey) return;
    const { layout } = this.shown;
    const frame = this.cursor ?? layout.zoomed;
    const inward = () => this.moveTo(layout.inward(frame));
    const outward = () => this.moveTo(frame.parent ?? undefined);
    const actions: Partial<Record<string, () => void>> = {
      arrowdown: this.growsUpward ? outward : inward,
      arrowup: this.growsUpward ? inward : outward,
      arrowleft: () => this.moveTo(layout.beside(frame, -1)),
      arrowright: () => this.moveTo(layout.beside(frame, 1)),
      enter: () => this.zoomTo(frame),
      c: () => frame.fn === ALL || this.options.openFunction(frame.fn),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
