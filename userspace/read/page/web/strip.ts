// CPU use, events or allocations over time, on which a range is chosen.

import { blankCanvas, element } from './dom';
import type { Profile } from './profile';
import { Memo, type Scene } from './scene';
import { chosenMeasure, chosenSlices, chosenThreads } from './selection';
import { quantityText } from './text';
import type { Update, View } from './view';

const AXIS_HEIGHT = 14;
const PIXELS_PER_TICK = 70;

/** For each slice, how many CPUs the threads kept busy, or their occurrences or bytes a second. */
function useOverTime(profile: Profile, { thread, heap }: View): Float64Array {
  const { cells, rows, slices, sides } = profile;
  const threads = chosenThreads(profile, thread);
  const measure = chosenMeasure(profile, heap);
  const use = new Float64Array(slices.count);
  cells.row.forEach((row, cell) => {
    if (!rows.waiting[row] && rows.measure[row] === measure && threads[rows.thread[row]])
      use[cells.slice[cell]] += cells.samples[cell];
  });
  return use.map((samples) => (samples * sides[0].period) / slices.width);
}

/** The least of 1, 2 and 5 times a power of ten that is no less. */
function roundUp(value: number): number {
  const decade = 10 ** Math.floor(Math.log10(value));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= value) ?? 10);
}

/** Rid of the noise of binary fractions. */
const tidy = (seconds: number) => Number(seconds.toFixed(6));

const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const DAY = 86400;

/** "2027-01-02T09:50:00", as an input for a date and time has it. */
const clockText = (seconds: number) => new Date(1000 * seconds).toISOString().slice(0, 19);

function tickText(seconds: number, step: number): string {
  const text = clockText(seconds);
  return seconds % DAY === 0 ? text.slice(5, 10) : text.slice(11, step < 60 ? 19 : 16);
}

export class Strip {
  private readonly canvas = element<HTMLCanvasElement>('strip-canvas');
  private readonly inputs = [element<HTMLInputElement>('from'), element<HTMLInputElement>('to')];
  private readonly useMemo = new Memo<Float64Array>();
  private readonly painted = new Memo<void>();
  private use: Float64Array = new Float64Array();
  private range: [number, number] = [0, 0];
  private dragStart: number | null = null;
  /** The time of day at 0, where the range is long enough to go by the clock. */
  private readonly clock: number | undefined;

  constructor(
    private readonly profile: Profile,
    private readonly update: Update,
  ) {
    const { canvas } = this;
    element('strip').hidden = false;
    this.clock = profile.slices.width >= 1 ? profile.slices.clock : undefined;
    if (this.clock !== undefined) {
      for (const input of this.inputs) Object.assign(input, { type: 'datetime-local', step: '1', min: '' });
      element('time-unit').hidden = true;
    }
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.dragStart = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => this.dragStart !== null && this.paint(this.draggedRange(this.dragStart, event));
    canvas.onpointerup = (event) => {
      if (this.dragStart !== null) this.choose(this.draggedRange(this.dragStart, event));
    };
    canvas.onlostpointercapture = () => {
      this.dragStart = null;
      this.paint(this.range);
    };
    for (const input of this.inputs) input.onchange = () => this.chooseTyped(input);
    element('whole-time').onclick = () => {
      update({ from: null, to: null });
      this.inputs[0].focus();
    };
    new ResizeObserver(() => this.paint(this.range)).observe(canvas);
  }

  show({ view }: Scene): void {
    this.use = this.useMemo.get([view.thread, view.heap], () => useOverTime(this.profile, view));
    this.range = chosenSlices(this.profile, view);
    this.inputs.forEach((input, index) => {
      const time = this.timeOf(this.range[index]);
      input.value = this.clock === undefined ? String(time) : clockText(Math.round(this.clock + time));
    });
    const chosen = this.use.subarray(...this.range);
    const mean = chosen.reduce((sum, cpus) => sum + cpus, 0) / (chosen.length || 1);
    const isWhole = chosen.length === this.use.length;
    const { unit, event } = this.profile;
    const kept = {
      allocated: '',
      peak: ' and live at the peak',
      live: ' and never freed',
      growth: ' and kept by what grows',
      managed: ' by managed code',
    }[view.heap];
    const what = { time: 'CPUs busy', occurrences: `${event} a second`, bytes: `Allocated${kept}, a second` }[unit];
    const text = (value: number) => (unit === 'time' ? value.toFixed(2) : quantityText(this.profile, value));
    const figures = `${what}: mean ${text(mean)}, peak ${text(Math.max(0, ...chosen))}`;
    const { grain } = this.profile.slices;
    const estimate = grain > 1 ? `. An estimate: up to ${grain} samples of a rare stack share one time.` : '';
    element('strip-caption').textContent = figures + (isWhole ? '. Drag to choose a range.' : estimate);
    element('whole-time').hidden = isWhole;
    this.painted.get([this.use, ...this.range], () => this.paint(this.range));
  }

  private timeOf(slice: number): number {
    return tidy(this.profile.slices.start + slice * this.profile.slices.width);
  }

  private choose([first, end]: [number, number]): void {
    this.update({ from: first > 0 ? this.timeOf(first) : null, to: end < this.use.length ? this.timeOf(end) : null });
  }

  /** An edge that is typed beyond the other sets that one free. */
  private chooseTyped(changed: HTMLInputElement): void {
    const secondsOf = (typed: number) => (this.clock === undefined ? typed : typed / 1000 - this.clock);
    const [from, to] = this.inputs.map((input) => (input.value === '' ? null : secondsOf(input.valueAsNumber)));
    const [first, end] = chosenSlices(this.profile, { from, to });
    if (first < end) this.choose([first, end]);
    else this.choose(changed === this.inputs[0] ? [first, this.use.length] : [0, end]);
  }

  /** A click chooses all the time. */
  private draggedRange(startX: number, { offsetX }: PointerEvent): [number, number] {
    const { count } = this.profile.slices;
    if (Math.abs(offsetX - startX) < 3) return [0, count];
    const [left, right] = [startX, offsetX].map((x) => (x / this.canvas.clientWidth) * count).sort((a, b) => a - b);
    return [Math.max(0, Math.floor(left)), Math.min(count, Math.ceil(right))];
  }

  private paint([first, end]: [number, number]): void {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { start, count, width: sliceSeconds } = this.profile.slices;
    const context = blankCanvas(this.canvas, width, height);
    const floor = height - AXIS_HEIGHT;
    const xOf = (slice: number) => (slice / count) * width;
    const peak = Math.max(...this.use) || 1;
    const area = (from: number, to: number, color: string) => {
      context.beginPath();
      for (let slice = from; slice < to; ++slice)
        context.rect(xOf(slice), floor, xOf(1), (-this.use[slice] / peak) * (floor - 2));
      context.fillStyle = color;
      context.fill();
    };

    context.fillStyle = '#f1f4f8';
    context.fillRect(0, 0, width, floor);
    area(0, count, '#c9d0d9');
    context.fillStyle = '#1f66c1';
    if (end - first < count) for (const edge of [first, end]) context.fillRect(xOf(edge) - 1, 0, 2, floor);
    area(first, end, '#6aa5e6');

    context.fillStyle = '#5b6573';
    context.font = '10px system-ui, sans-serif';
    const least = (count * sliceSeconds * PIXELS_PER_TICK) / width;
    const { clock } = this;
    const step =
      clock === undefined
        ? roundUp(least)
        : (CLOCK_STEPS.find((each) => each >= least) ?? DAY * Math.ceil(least / DAY));
    const left = start + (clock ?? 0);
    for (let tick = Math.ceil(left / step); tick * step < left + count * sliceSeconds; ++tick) {
      const x = xOf((tick * step - left) / sliceSeconds);
      context.fillRect(Math.round(x), floor, 1, 4);
      const text = clock === undefined ? `${tidy(tick * step)} s` : tickText(tick * step, step);
      if (x < width - PIXELS_PER_TICK / 2) context.fillText(text, x + 3, floor + AXIS_HEIGHT / 2 + 1);
    }
  }
}
