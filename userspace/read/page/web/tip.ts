// The box that tells about the frame under the pointer or the keyboard's cursor.

import type { Colors } from './colors';
import { create, element } from './dom';
import { ALL, CalleeFrame, type Frame } from './frames';
import type { Selection } from './selection';
import { amountText, whereText } from './text';

const GAP = 14;
const MARGIN = 8;

export class Tip {
  private readonly box = element('tip');

  constructor(private readonly colors: Colors) {}

  /** Near a point of the window. */
  show(selection: Selection, frame: Frame, x: number, y: number): void {
    const { functions, changes } = selection.profile;
    const fn = frame.fn === ALL ? null : functions[frame.fn];
    const self = frame instanceof CalleeFrame ? frame.self : [0, 0];
    const line = (text: string, className = '') => create('div', { className }, text);
    this.box.replaceChildren(create('strong', {}, fn?.name ?? 'all'));
    if (fn) this.box.append(line(whereText(fn), 'muted'));
    this.box.append(line(amountText(selection, frame.counts)));
    if (self[0] + self[1] > 0) this.box.append(line(`self: ${amountText(selection, [self[0], self[1]])}`));
    if (fn && changes && this.colors.strengthOfChange(frame) === 0)
      this.box.append(line('no significant change', 'muted'));

    this.box.hidden = false;
    this.box.style.left = '0';
    const { offsetWidth: width, offsetHeight: height } = this.box;
    const rightmost = document.documentElement.clientWidth - width - MARGIN;
    this.box.style.left = `${Math.max(MARGIN, Math.min(x + GAP, rightmost))}px`;
    this.box.style.top = `${y + GAP + height < innerHeight ? y + GAP : y - GAP - height}px`;
  }

  hide(): void {
    this.box.hidden = true;
  }
}
