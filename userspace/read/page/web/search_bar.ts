// The search field, what it found, and stepping through the places.

import { element } from './dom';
import type { Frame } from './frames';
import { functionView, mainZoom } from './graphs';
import { Memo, type Scene } from './scene';
import { MOST_PLACES, placesOf } from './search';
import type { Counts } from './selection';
import { amountText, scopeName } from './text';
import type { Update } from './view';

const isAny = (counts: Counts) => counts[0] + counts[1] > 0;

function resultText({ selection, matches, found, scope, matched }: Scene): string {
  if (found.isPending) return 'Searching…';
  if (!matches) return found.error;
  if (!isAny(matches.counts)) return 'No match';
  const name = scopeName(selection.profile, scope);
  if (!name) return amountText(selection, matches.counts);
  if (!isAny(matched)) return `No match within ${name}; ${amountText(selection, matches.counts)} in all`;
  return `${amountText(selection, matched, scope.counts)} within ${name}`;
}

export class SearchBar {
  private readonly field = element<HTMLInputElement>('search');
  private readonly places = new Memo<Frame[]>();
  private scene: Scene | null = null;
  /** A step that was asked for while the search was pending. */
  private owedStep: 1 | -1 | null = null;

  constructor(private readonly update: Update) {
    const { field } = this;
    field.oninput = () => {
      this.owedStep = null;
      update({ search: field.value });
    };
    field.onkeydown = (event) => {
      if (event.key === 'Enter') this.step(event.shiftKey ? -1 : 1);
    };
    element('previous').onclick = () => this.step(-1);
    element('next').onclick = () => this.step(1);
    addEventListener('keydown', (event) => {
      if (event.key !== '/' || event.target === field) return;
      event.preventDefault();
      field.focus();
      field.select();
    });
  }

  show(scene: Scene): void {
    const { view, matches, found } = scene;
    this.scene = scene;
    if (this.field.value !== view.search) this.field.value = view.search;
    Object.assign(element('matched'), { textContent: resultText(scene), ariaBusy: String(found.isPending) });
    for (const id of ['previous', 'next']) element<HTMLButtonElement>(id).disabled = !matches || !isAny(matches.counts);
    const { owedStep } = this;
    this.owedStep = null;
    if (owedStep) queueMicrotask(() => this.step(owedStep));
  }

  private step(by: 1 | -1): void {
    if (this.scene?.found.isPending) this.owedStep = by;
    if (!this.scene?.matches || this.owedStep) return;
    const { matches, main, view, scope } = this.scene;
    // If the zoom holds no match, the whole graph is gone through.
    const [root] = main.lineage;
    const zoom = scope.lineage[0] === root ? scope : root;
    const from = zoom.leadsTo(matches) ? zoom : root;
    const places = this.places.get([matches, from], () => placesOf(matches, from));
    if (places.length === 0) {
      element('matched').textContent = 'No match in this graph';
      return;
    }
    const current = places.indexOf(main);
    const index = current < 0 && by < 0 ? places.length - 1 : (current + by + places.length) % places.length;
    this.update({ ...mainZoom(view, places[index].path), ...functionView(null), steppedFrom: from.depth });
    element('matched').append(
      `; place ${index + 1} of ${places.length === MOST_PLACES ? 'the widest ' : ''}${places.length}`,
    );
  }
}
