// The few ways in which the page is touched. Names from the profile reach it as text nodes only.

export function element<Type extends HTMLElement = HTMLElement>(id: string): Type {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no element "${id}"`);
  return found as Type;
}

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

/** Clears the canvas, and readies it to be drawn on in CSS pixels. */
export function blankCanvas(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = canvas.getContext('2d');
  if (!context) throw new Error('this browser cannot draw on a canvas');
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = 'middle';
  return context;
}

/** A row of radio buttons. */
export class Switch<Value extends string> {
  private readonly options: { input: HTMLInputElement; text: Text }[];

  constructor(id: string, labels: Record<Value, string>, choose: (value: Value) => void) {
    element(id).hidden = false;
    this.options = (Object.keys(labels) as Value[]).map((value) => {
      const input = create('input', { type: 'radio', name: id, value, onchange: () => choose(value) });
      const text = new Text(labels[value]);
      element(id).append(create('label', {}, input, text));
      return { input, text };
    });
  }

  show(chosen: string, labels: Partial<Record<string, string>> = {}): void {
    for (const { input, text } of this.options) {
      input.checked = input.value === chosen;
      text.data = labels[input.value] ?? text.data;
    }
  }
}
