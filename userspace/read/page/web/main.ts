// The flame graph page. Controls change the address, the address gives a scene, and every part shows that scene.

import { Colors } from './colors';
import { element } from './dom';
import { DurationChart } from './durations';
import { FunctionTable } from './function_table';
import { Graphs } from './graphs';
import { showHeader } from './header';
import { LiveChart } from './live_chart';
import { hasHeapMeasures, readProfile } from './profile';
import { Ranking } from './ranking';
import { type Scene, Stage } from './scene';
import { SearchBar } from './search_bar';
import { Strip } from './strip';
import { Toolbar } from './toolbar';
import { Address, type View } from './view';

async function open(): Promise<void> {
  const profile = await readProfile(element('profile').textContent ?? '');
  const stage = new Stage(profile, () => show(address.view()));
  const colors = new Colors(profile);
  const address = new Address(profile, show);
  const { update } = address;

  showHeader(profile);
  // The graphs come last, since the others decide how much room there is.
  const parts: { show(scene: Scene): void }[] = [
    new Toolbar(profile, update),
    new SearchBar(update),
    ...(profile.durations ? [new DurationChart(profile.durations, update)] : []),
    ...(profile.changes
      ? [new Ranking(profile, profile.changes, colors, update)]
      : [new Strip(profile, update), new FunctionTable(profile, update)]),
    ...(hasHeapMeasures(profile) ? [new LiveChart(profile)] : []),
    new Graphs(profile, colors, update),
  ];

  function show(view: View): void {
    const scene = stage.sceneOf(view);
    for (const part of parts) part.show(scene);
  }
  show(address.view());
}

open().catch((error: unknown) => {
  element('title').textContent = 'This profile cannot be shown';
  element('warnings').append(`The file is damaged, or the browser is from before 2024 (${error}). Export it again.`);
});
