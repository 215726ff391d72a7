// The search field, what it found, and stepping through the places.

import { element } from './dom';
import type { Frame } from './frames';
import { functionView, mainZoom } from './graphs';
import { Memo, type Scene } from './scene';
import { MOST_PLACES, placesOf } from './search';
import { amountText } from './text';
import type { Update } from './view';

export class SearchBar {
  private readonly field = element<HTMLInputElement>('search');
  private readonly places = new Memo<Frame[]>();
  private scene: Scene | null = null;

  constructor(private readonly update: Update) {
    const { field } = this;
    field.oninput = () => update({ search: field.value });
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
    const { view, selection, matches, searchError } = scene;
    this.scene = scene;
    if (this.field.value !== view.search) this.field.value = view.search;
    const counts = matches?.counts ?? [0, 0];
    const isFound = counts[0] + counts[1] > 0;
    element('matched').textContent = isFound ? amountText(selection, counts) : matches ? 'No match' : searchError;
    for (const id of ['previous', 'next']) element<HTMLButtonElement>(id).disabled = !isFound;
  }

  private step(by: 1 | -1): void {
    if (!this.scene?.matches) return;
    const { matches, main, view } = this.scene;
    const [root] = main.lineage;
    const places = this.places.get([matches, root], () => placesOf(matches, root));
    if (places.length === 0) {
      element('matched').textContent = 'No match in this graph';
      return;
    }
    const current = places.indexOf(main);
    const index = current < 0 && by < 0 ? places.length - 1 : (current + by + places.length) % places.length;
    this.update({ ...mainZoom(view, places[index].path), ...functionView(null) });
    element('matched').append(
      `; place ${index + 1} of ${places.length === MOST_PLACES ? 'the widest ' : ''}${places.length}`,
    );
  }
}
