// Opens pages in one Chromium, and uses them as a reader would. NODE_PATH must lead to playwright-core.

import { execSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

const { chromium } = createRequire(import.meta.url)('playwright-core');

export function launch() {
  return chromium.launch({
    executablePath: execSync('command -v chromium', { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic'],
  });
}

export function addressOf(file) {
  return pathToFileURL(file).href;
}

/** A canvas has no elements to ask, so this notes in `canvas.boxes` what was last drawn on each. It runs in the page. */
function watchCanvases() {
  const { prototype } = CanvasRenderingContext2D;
  const before = (method, note) => {
    const original = prototype[method];
    prototype[method] = function (...values) {
      note(this, ...values);
      return original.apply(this, values);
    };
  };
  before('scale', ({ canvas }) => Object.assign(canvas, { boxes: [], texts: [] }));
  before('fillRect', ({ canvas, fillStyle: color, globalAlpha: alpha }, x, y, width, height) =>
    canvas.boxes.push({ x, y, width, height, color, alpha }),
  );
  before('fillText', ({ canvas }, label) => {
    canvas.texts.push(label);
    Object.assign(canvas.boxes.at(-1) ?? {}, { label });
  });
}

export class Reader {
  /** Script errors, and requests for anything but the file. */
  faults = [];

  static async start(browser) {
    const reader = new Reader();
    reader.page = await browser.newPage();
    reader.page.setDefaultTimeout(60_000);
    reader.page.on('pageerror', (error) => reader.faults.push(error.stack));
    reader.page.on('console', (message) => message.type() === 'error' && reader.faults.push(message.text()));
    reader.page.on(
      'request',
      (request) => /^(file|data|blob):/.test(request.url()) || reader.faults.push(request.url()),
    );
    await reader.page.addInitScript(watchCanvases);
    return reader;
  }

  async open(file, fragment = '', width = 1200) {
    await this.page.goto('about:blank');
    await this.page.mouse.move(0, 0);
    await this.page.setViewportSize({ width, height: 800 });
    await this.page.goto(addressOf(file) + fragment);
    await this.ready();
  }

  async ready() {
    await this.page.waitForSelector('#shown:not(:empty)');
    await this.settle();
  }

  /** Until what follows a change of size or a scroll has been drawn. */
  settle() {
    return this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  async back() {
    await this.page.evaluate(
      () =>
        new Promise((done) => {
          addEventListener('popstate', done, { once: true });
          history.back();
        }),
    );
  }

  text(selector) {
    return this.page.locator(selector).innerText();
  }

  /** In order of drawing. `share` is of the graph's width, in percent; `x` and `y` are in the window. */
  async boxes(graph = '#graph') {
    await this.settle();
    return this.page.locator(`${graph} canvas`).evaluate((canvas) => {
      const { left, top, width } = canvas.getBoundingClientRect();
      const share = (box) => Math.round((100 * (box.width + 1)) / width);
      return canvas.boxes.map((box) => ({ ...box, x: left + box.x, y: top + box.y, share: share(box) }));
    });
  }

  async labels(graph) {
    return (await this.boxes(graph)).flatMap(({ label }) => label ?? []);
  }

  async box(label, graph) {
    const boxes = await this.boxes(graph);
    const found = boxes.find((box) => box.label === label);
    if (!found) throw new Error(`no frame is labelled ${label}, only ${boxes.flatMap((box) => box.label ?? [])}`);
    return found;
  }

  async click(label, graph) {
    const { x, y, width } = await this.box(label, graph);
    await this.page.mouse.click(x + width / 2, y + 8);
  }

  async tipOf({ x, y, width }) {
    await this.page.mouse.move(x + width / 2, y + 8);
    return this.text('#tip');
  }

  async hover(label, graph) {
    return this.tipOf(await this.box(label, graph));
  }

  choose(label) {
    return this.page.getByRole('radio', { name: label }).check();
  }

  async search(text) {
    await this.page.fill('#search', text);
    return this.matched();
  }

  matched() {
    return this.text('#matched[aria-busy=false]');
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** Each with its cells joined by spaces. */
  rows() {
    return this.page
      .locator('#rows tr')
      .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(' ')));
  }
}
