// Where the frames of a zoomed graph lie. A frame's row is its depth.

import type { Frame } from './frames';

const NARROWEST_PIXELS = 1;

export interface Row {
  frames: Frame[];
  /** Runs of siblings that are too narrow to be told apart. Their children are not looked for. */
  slivers: Frame[][];
}

export class Layout {
  readonly rows: Row[];
  private readonly scale: number;

  constructor(
    readonly zoomed: Frame,
    readonly width: number,
  ) {
    this.scale = width / zoomed.weight;
    this.rows = zoomed.weight > 0 ? zoomed.lineage.map((frame) => ({ frames: [frame], slivers: [] })) : [];
    for (let above = this.rows.at(-1); above; above = this.rows.at(-1)) {
      const row: Row = { frames: [], slivers: [] };
      for (const { children } of above.frames) {
        const wide = children.filter((child) => this.isWide(child));
        row.frames.push(...wide);
        if (wide.length < children.length) row.slivers.push(children.slice(wide.length));
      }
      if (row.frames.length + row.slivers.length === 0) break;
      this.rows.push(row);
    }
  }

  leftOf(frame: Frame): number {
    return Math.max(0, (frame.start - this.zoomed.start) * this.scale);
  }

  widthOf(frame: Frame): number {
    return Math.min(this.width, frame.weight * this.scale);
  }

  frameAt(x: number, depth: number): Frame | undefined {
    if (depth <= this.zoomed.depth) return this.rows[depth]?.frames[0];
    const position = this.zoomed.start + x / this.scale;
    const isHit = (frame: Frame) => frame.start <= position && position < frame.start + frame.weight;
    return this.framesOfRow(depth).find(isHit);
  }

  /** Its widest child that can be seen. */
  inward(frame: Frame): Frame | undefined {
    if (frame.depth < this.zoomed.depth) return this.rows[frame.depth + 1].frames[0];
    return this.isWide(frame) ? frame.children[0] : undefined;
  }

  beside(frame: Frame, step: 1 | -1): Frame | undefined {
    const row = this.framesOfRow(frame.depth).sort((a, b) => a.start - b.start);
    return row[row.indexOf(frame) + step];
  }

  private framesOfRow(depth: number): Frame[] {
    const row = this.rows[depth];
    return row ? [row.frames, ...row.slivers].flat() : [];
  }

  private isWide(frame: Frame): boolean {
    return frame.weight * this.scale >= NARROWEST_PIXELS;
  }
}
