// The area of the graphs: the main one or those of one function, the line above them, and the legend.

import { type Colors, changeColor, NEUTRAL } from './colors';
import { create, element } from './dom';
import { ALL, type Frame } from './frames';
import { Graph } from './graph';
import { Painter } from './painter';
import { ONLY_IN } from './pattern';
import type { Profile } from './profile';
import type { Scene } from './scene';
import { amountText, briefName, unitName, whereText } from './text';
import { Tip } from './tip';
import type { Path, Update, View } from './view';

export function functionView(fn: number | null): Partial<View> {
  return { fn, callersZoom: [], calleesZoom: [] };
}

export function mainZoom({ direction }: View, path: Path): Partial<View> {
  return direction === 'down' ? { zoom: path, invertedZoom: [] } : { invertedZoom: path };
}

/** One step back towards the whole top-down graph. */
function stepBack({ view, main, around }: Scene): Partial<View> {
  if (around?.callers.parent || around?.callees.parent) return functionView(view.fn);
  if (around) return functionView(null);
  return view.direction === 'inverted' && !main.parent ? { direction: 'down' } : mainZoom(view, []);
}

function showLegend(profile: Profile, update: Update): void {
  const { legend } = profile;
  const changes = [
    { text: `more ${unitName(profile)}`, color: changeColor(1) },
    { text: `${profile.unit === 'time' ? 'less' : 'fewer'} ${unitName(profile)}`, color: changeColor(-1) },
    { text: 'no significant change', color: NEUTRAL },
  ];
  for (const { text, color } of legend ?? changes) {
    const search = { title: `Search for the code in ${text}`, onclick: () => update({ search: ONLY_IN + text }) };
    const chip = legend ? create('button', search, text) : create('span', {}, text);
    chip.style.background = color;
    element('legend').append(chip);
  }
}

export class Graphs {
  private readonly main: Graph;
  private readonly callers: Graph;
  private readonly callees: Graph;
  private scene: Scene | null = null;

  constructor(
    private readonly profile: Profile,
    colors: Colors,
    private readonly update: Update,
  ) {
    const shared = {
      painter: new Painter(profile.functions, colors),
      tip: new Tip(colors),
      openFunction: (fn: number) => this.change(functionView(fn)),
    };
    const graph = (id: string, label: string, zoom: (path: Path, view: View) => Partial<View>) =>
      new Graph(element(id), { ...shared, label, zoom: (path) => this.scene && update(zoom(path, this.scene.view)) });
    this.main = graph('graph', 'Flame graph', (path, view) => mainZoom(view, path));
    this.callers = graph('callers', 'Callers', (callersZoom) => ({ callersZoom }));
    this.callees = graph('callees', 'Callees', (calleesZoom) => ({ calleesZoom }));

    element('open-function').onclick = () => this.scene && this.change(functionView(this.subjectOf(this.scene).fn));
    element('close-function').onclick = () => this.change(functionView(null));
    element('reset').onclick = () => this.change({ zoom: [], invertedZoom: [], callersZoom: [], calleesZoom: [] });
    addEventListener('keydown', ({ key, target }) => {
      // There the key empties the field.
      const isInFullField = target instanceof HTMLInputElement && target.type === 'search' && target.value !== '';
      if (key === 'Escape' && this.scene && !isInFullField) this.change(stepBack(this.scene));
    });
    showLegend(profile, update);
  }

  show(scene: Scene): void {
    const { around } = scene;
    // In a narrow window the list that was chosen from lies below the graphs.
    if (this.scene && this.scene.view.fn !== scene.view.fn) element('graphs').scrollIntoView({ block: 'nearest' });
    this.scene = scene;
    this.showCaption(scene);
    this.main.setVisible(!around);
    for (const graph of [this.callers, this.callees]) graph.setVisible(Boolean(around));
    if (around) {
      this.callers.show(scene, around.callers);
      this.callees.show(scene, around.callees);
    } else {
      this.main.show(scene, scene.main);
    }
  }

  /** For a control that the change hides: the keyboard goes on in the graph. */
  private change(change: Partial<View>): void {
    this.update(change);
    (this.scene?.around ? this.callees : this.main).focus();
  }

  private subjectOf({ around, main, zoomed }: Scene): Frame {
    if (around) return around.callees.lineage[0];
    return main.parent ? main : zoomed;
  }

  private showCaption(scene: Scene): void {
    const { around, main, zoomed, selection, view, aroundWithin } = scene;
    const subject = this.subjectOf(scene);
    const name = ({ fn }: Frame) => {
      const each = this.profile.functions[fn];
      return create('strong', { title: `${each.name}\n${whereText(each)}` }, briefName(each, 50));
    };
    let words: (Node | string)[] = [create('strong', {}, 'All')];
    if (around) words = ['Callers (above) and callees of ', name(subject)];
    else if (subject.fn !== ALL)
      words = [view.direction === 'inverted' && subject === zoomed ? 'Within ' : '', name(subject)];
    const within = around ? aroundWithin : zoomed;
    if (subject.lineage[0] !== zoomed.lineage[0] && within.parent) words.push(' within ', name(within));
    const hint = subject.fn === ALL && subject.weight > 0 ? '. Click a frame to zoom.' : '';
    element('shown').replaceChildren(...words, `: ${amountText(selection, subject.counts)}${hint}`);

    element('open-function').hidden = Boolean(around) || subject.fn === ALL;
    element('close-function').hidden = !around;
    element('reset').hidden = ![zoomed, main, around?.callers, around?.callees].some((frame) => frame?.parent);
  }
}
