// What was recorded, how well, and what is wrong with it.

import { create, element } from './dom';
import type { Profile, Side } from './profile';

const HEADLINE_TOPICS = ['time', 'samples', 'managed', 'heap', 'watched', 'filtered', 'stacks', 'symbols'];

function accountOf({ account }: Side): HTMLElement {
  const lines = account.map(({ topic, text }) => create('div', {}, create('dt', {}, topic), create('dd', {}, text)));
  return create('dl', {}, ...lines);
}

function headlineOf({ account }: Side): string {
  const lines = HEADLINE_TOPICS.flatMap((wanted) => account.filter(({ topic }) => topic === wanted));
  return lines.map(({ topic, text }) => `${topic} ${text}`).join(' · ');
}

export function showHeader({ sides, warnings, changes }: Profile): void {
  const [first, second] = sides;
  let title = first.target;
  if (changes) {
    title =
      first.target === second.target ? `What changed in ${title}` : `What changed from ${title} to ${second.target}`;
    element('headline').textContent = 'About these recordings';
    sides.forEach((side, index) => {
      const heading = create('h2', {}, `${index === 0 ? 'Before' : 'After'}: ${side.target}`);
      element('accounts').append(create('section', {}, heading, accountOf(side)));
    });
  } else {
    element('headline').textContent = headlineOf(first);
    element('accounts').append(create('section', {}, accountOf(first)));
  }
  document.title = title;
  Object.assign(element('title'), { textContent: title, title });

  // A diff's warnings tell of losses already.
  const losses = changes ? [] : first.account.filter(({ topic }) => topic === 'lost').map(({ text }) => `lost ${text}`);
  element('warnings').append(...[...warnings, ...losses].map((text) => create('li', {}, `Warning: ${text}`)));
}
