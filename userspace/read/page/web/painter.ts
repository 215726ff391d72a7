// Draws the rows of a graph that are in sight.

import type { Colors } from './colors';
import { ALL, type Frame } from './frames';
import type { Layout } from './layout';
import type { Fn } from './profile';
import type { Matches } from './search';
import { placedName } from './text';

export const ROW_HEIGHT = 18;
const FONT = '12px system-ui, sans-serif';
const INK = '#1c2430';
const SLIVER = '#cdd2d9';
const MATCH = '#e887f7';
const SLIVER_MATCH = '#c026d9';
const NARROWEST_MATCH = 2;
const NARROWEST_LABEL = 30;
const INDENT = 4;

export class Painter {
  private readonly textWidths = new Map<string, number>();

  constructor(
    private readonly functions: Fn[],
    private readonly colors: Colors,
  ) {}

  paintRow(context: CanvasRenderingContext2D, layout: Layout, depth: number, y: number, matches: Matches | null): void {
    const { frames, slivers } = layout.rows[depth];
    context.font = FONT;
    const box = (x: number, width: number, color: string, alpha: number) => {
      context.globalAlpha = alpha;
      context.fillStyle = color;
      context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
    };
    for (const run of slivers) {
      const last = run[run.length - 1];
      const left = layout.leftOf(run[0]);
      box(left, layout.leftOf(last) + layout.widthOf(last) - left, SLIVER, matches ? 0.3 : 1);
    }
    for (const frame of frames) {
      const isMatch = matches?.has(frame.fn);
      let alpha = frame.depth < layout.zoomed.depth ? 0.5 : 1;
      if (matches && !isMatch) alpha = frame.leadsTo(matches) ? 0.45 : 0.18;
      // A diff's colours are what it has to say, so there a match keeps its own.
      const color = isMatch && this.functions[frame.fn].color ? MATCH : this.colors.ofFrame(frame);
      box(layout.leftOf(frame), layout.widthOf(frame), color, alpha);
      if (isMatch && color !== MATCH) this.outline(context, layout, frame, y, SLIVER_MATCH);
      this.label(context, frame, layout.leftOf(frame), y, layout.widthOf(frame));
    }
    if (!matches) return;

    // However little time a match has, it gets a mark that can be seen.
    const mark = (frame: Frame) =>
      box(Math.min(layout.leftOf(frame), layout.width - NARROWEST_MATCH), NARROWEST_MATCH, SLIVER_MATCH, 1);
    for (const frame of frames) if (layout.widthOf(frame) < NARROWEST_MATCH && matches.has(frame.fn)) mark(frame);
    let markedUntil = -1;
    for (const run of slivers)
      for (const frame of run) {
        if (layout.leftOf(frame) < markedUntil || !frame.leadsTo(matches)) continue;
        mark(frame);
        markedUntil = layout.leftOf(frame) + NARROWEST_MATCH;
      }
  }

  outline(context: CanvasRenderingContext2D, layout: Layout, frame: Frame, y: number, color = INK): void {
    context.globalAlpha = 1;
    context.strokeStyle = color;
    context.lineWidth = 1.5;
    context.strokeRect(
      layout.leftOf(frame) + 0.75,
      y + 0.75,
      Math.max(layout.widthOf(frame) - 2.5, 1),
      ROW_HEIGHT - 2.5,
    );
  }

  message(context: CanvasRenderingContext2D, text: string, y: number): void {
    context.font = FONT;
    context.fillText(text, INDENT, y + ROW_HEIGHT / 2);
  }

  private label(context: CanvasRenderingContext2D, frame: Frame, x: number, y: number, width: number): void {
    if (width < NARROWEST_LABEL) return;
    context.globalAlpha = Math.min(1, context.globalAlpha + 0.3);
    context.fillStyle = INK;
    const room = width - 2 * INDENT + 1;
    const fn = frame.fn === ALL ? null : this.functions[frame.fn];
    const forms = fn ? [placedName(fn), fn.name, ...fn.shorter] : ['all'];
    let text = forms.find((form) => this.widthOf(context, form) <= room);
    if (text === undefined) {
      const shortest = forms[forms.length - 1];
      const characters = [...shortest];
      const fitting = Math.floor((characters.length * (room - 10)) / this.widthOf(context, shortest));
      text = `${characters.slice(0, Math.max(fitting, 1)).join('')}…`;
    }
    context.fillText(text, x + INDENT, y + ROW_HEIGHT / 2, room);
  }

  private widthOf(context: CanvasRenderingContext2D, text: string): number {
    const width = this.textWidths.get(text) ?? context.measureText(text).width;
    this.textWidths.set(text, width);
    return width;
  }
}
