// How long the requests took, as a histogram on which a range is chosen.

import { create, element } from './dom';
import type { Durations } from './profile';
import type { Scene } from './scene';
import { chosenBins } from './selection';
import type { Update } from './view';

function durationText(seconds: number): string {
  const [scale, unit] = seconds >= 1 ? [1, 's'] : seconds >= 1e-3 ? [1e3, 'ms'] : [1e6, 'µs'];
  return `${Number((seconds * scale).toPrecision(2))} ${unit}`;
}

export class DurationChart {
  private readonly bars: HTMLElement[];
  private range: [number, number] = [0, 0];
  private dragStart: number | null = null;

  constructor(
    private readonly durations: Durations,
    private readonly update: Update,
  ) {
    const { counts, edges } = durations;
    const chart = element('duration-bars');
    const most = Math.max(...counts);
    const labelEvery = Math.ceil(counts.length / 8);
    this.bars = counts.map((count, bin) => {
      const title = `${count.toLocaleString('en')} from ${durationText(edges[bin])} to ${durationText(edges[bin + 1])}`;
      const bar = create('button', { type: 'button', title }, bin % labelEvery === 0 ? durationText(edges[bin]) : '');
      // The few in the tail are what matters.
      bar.style.setProperty('--height', `${(40 * Math.log1p(count)) / Math.log1p(most)}px`);
      bar.setAttribute('aria-label', `${title}: choose these and all longer ones`);
      bar.tabIndex = count === 0 ? -1 : 0;
      bar.onclick = ({ detail }) => detail === 0 && this.choose([bin, counts.length]);
      return bar;
    });
    chart.append(...this.bars);
    element('durations').hidden = false;

    const binAt = ({ clientX }: PointerEvent) => {
      const { left, width } = chart.getBoundingClientRect();
      return Math.min(Math.max(Math.floor(((clientX - left) / width) * counts.length), 0), counts.length - 1);
    };
    // A click chooses a bar and all to its right.
    const dragged = (start: number, end: number): [number, number] =>
      start === end ? [start, counts.length] : [Math.min(start, end), Math.max(start, end) + 1];
    chart.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.dragStart = binAt(event);
      chart.setPointerCapture(event.pointerId);
    };
    chart.onpointermove = (event) => this.dragStart !== null && this.mark(dragged(this.dragStart, binAt(event)));
    chart.onpointerup = (event) => this.dragStart !== null && this.choose(dragged(this.dragStart, binAt(event)));
    chart.onlostpointercapture = () => {
      this.dragStart = null;
      this.mark(this.range);
    };
    element('all-durations').onclick = () => update({ shortest: null, longest: null });
  }

  show({ view }: Scene): void {
    const { name, counts, edges } = this.durations;
    const chosen = chosenBins(this.durations, view);
    const count = (bins: number[]) => bins.reduce((sum, each) => sum + each, 0).toLocaleString('en');
    this.range = chosen ?? [0, counts.length];
    const [first, end] = this.range;
    const span = `from ${durationText(edges[first])} to ${durationText(edges[end])}`;
    element('durations-caption').textContent = chosen
      ? `Only the time within ${count(counts.slice(first, end))} of ${count(counts)} '${name}', ${span}`
      : `Durations of ${count(counts)} '${name}', on logarithmic scales. Drag to choose some.`;
    element('all-durations').hidden = !chosen;
    this.mark(this.range);
  }

  /** Slow requests mostly wait. */
  private choose([first, end]: [number, number]): void {
    const edge = (bin: number) => Number(this.durations.edges[bin].toPrecision(3));
    this.update({ shortest: edge(first), longest: edge(end), from: null, to: null, state: 'both' });
  }

  private mark([first, end]: [number, number]): void {
    for (const [bin, bar] of this.bars.entries()) bar.classList.toggle('chosen', bin >= first && bin < end);
  }
}
