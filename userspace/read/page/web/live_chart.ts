// The live bytes of the chosen frame over time.

import { blankCanvas, element } from './dom';
import { ALL, CallerFrame, type Frame } from './frames';
import { BEGAN, ENDED, type Profile } from './profile';
import { Memo, type Scene } from './scene';
import { chosenThreads } from './selection';
import { quantityText } from './text';

/** By call, 1 if the stacks that end in it are the frame's. */
function callsOf({ calls }: Profile, frame: Frame, zoomed: Frame): Uint8Array {
  const chosen = new Uint8Array(calls.fn.length);
  if (frame instanceof CallerFrame && frame.parent) for (const call of frame.origins) chosen[call] = 1;
  else for (const call of (zoomed as Frame & { calls: number[] }).calls) chosen.fill(1, call, calls.end[call]);
  return chosen;
}

/** At the end of each slice. */
function liveOverTime(profile: Profile, calls: Uint8Array, thread: string): Float64Array {
  const { cells, rows, slices } = profile;
  const threads = chosenThreads(profile, thread);
  const live = new Float64Array(slices.count);
  cells.row.forEach((row, cell) => {
    const sign = rows.measure[row] === BEGAN ? 1 : rows.measure[row] === ENDED ? -1 : 0;
    if (calls[rows.call[row]] && threads[rows.thread[row]]) live[cells.slice[cell]] += sign * cells.samples[cell];
  });
  for (let slice = 1; slice < live.length; ++slice) live[slice] += live[slice - 1];
  return live;
}

export class LiveChart {
  private readonly canvas = element<HTMLCanvasElement>('live-canvas');
  private readonly painted = new Memo<void>();
  private live: Float64Array = new Float64Array();

  constructor(private readonly profile: Profile) {
    new ResizeObserver(() => this.paint()).observe(this.canvas);
  }

  show({ view, main, zoomed }: Scene): void {
    // Nothing is known of the end of a managed block.
    element('live').hidden = view.heap === 'managed';
    this.painted.get([main, zoomed], () => {
      this.live = liveOverTime(this.profile, callsOf(this.profile, main, zoomed), view.thread);
      const { fn } = main.parent ? main : zoomed;
      const text = (bytes: number) => quantityText(this.profile, bytes);
      const whose = fn === ALL ? 'everything' : this.profile.functions[fn].name;
      const figures = `at most ${text(Math.max(...this.live))}, and ${text(this.live[this.live.length - 1])} at the end`;
      element('live-caption').textContent = `Live bytes of ${whose}: ${figures}`;
      this.paint();
    });
  }

  private paint(): void {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = blankCanvas(this.canvas, width, height);
    const most = Math.max(...this.live) || 1;
    context.fillStyle = '#f1f4f8';
    context.fillRect(0, 0, width, height);
    context.beginPath();
    context.moveTo(0, height);
    this.live.forEach((bytes, slice) => {
      context.lineTo(((slice + 1) / this.live.length) * width, height - (bytes / most) * (height - 2));
    });
    context.lineTo(width, height);
    context.fillStyle = '#e6a56a';
    context.fill();
  }
}
