import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { addressOf } from './browser.mjs';
import { page, reader } from './suite.mjs';

test('the graph has the busiest calls first, under the account of the recording', async () => {
  await reader.open('app.html');
  assert.deepEqual((await reader.labels()).slice(0, 6), ['all', 'main', 'start', 'parse', 'draw', 'compress']);
  assert.equal((await reader.box('draw')).share, 30);
  assert.match(await reader.text('#headline'), /1000 recorded, 17 lost/);
  assert.match(await reader.text('#warnings'), /lost 17 samples, because the ring buffer was full/);
  await reader.click('main');
  assert.equal((await reader.box('parse')).share, 63);
  await page.click('#reset');
  assert.equal((await reader.box('parse')).share, 50);
});

test('the whole view is in the address, and Back takes controls and graph with it', async () => {
  const everything = async () => ({
    boxes: await reader.boxes(),
    rows: await reader.rows(),
    caption: await reader.text('#shown'),
    controls: await page
      .locator('input, select')
      .evaluateAll((controls) => controls.map(({ value, checked }) => `${value} ${checked}`)),
  });
  const steps = [
    () => reader.click('parse'),
    () => page.locator('#search').pressSequentially('malloc'),
    () => page.selectOption('#thread', 'app (100)'),
    () => page.fill('#from', '0.1').then(() => reader.press('Enter')),
    () => reader.choose('Inverted'),
    () => reader.click('malloc'),
    () => page.click('#columns >> text=Total'),
  ];
  await reader.open('app.html');
  const seen = [await everything()];
  for (const step of steps) {
    await step();
    seen.push(await everything());
  }
  assert.equal(new Set(seen.slice(0, -1).map((each) => JSON.stringify(each))).size, steps.length);

  await page.reload();
  await reader.ready();
  assert.deepEqual(await everything(), seen.pop());
  while (seen.length > 0) {
    await reader.back();
    assert.deepEqual(await everything(), seen.pop());
  }
});

test('an address that makes no sense opens what it can', async () => {
  await reader.open('app.html', '#zoom=999.x&fn=length&state=waiting&from=soon&direction=up&sort=%&widths=after');
  assert.equal((await reader.box('main')).share, 80);
  await reader.open('app.html', '#thread=nobody&fn=0');
  assert.equal(await page.inputValue('#thread'), 'nobody');
  assert.match(await reader.text('#shown'), /0 samples/);
});

test('threads of one name can be chosen together or alone', async () => {
  await reader.open('app.html');
  await page.selectOption('#thread', 'worker');
  assert.deepEqual(await reader.labels(), ['all', 'start', 'compress', 'malloc']);
  assert.match(await reader.text('#shown'), / 200 samples/);
  await page.selectOption('#thread', 'worker (102)');
  assert.deepEqual(await reader.rows(), ['100% 100% malloc libc.so.6', '0% 100% start app', '0% 100% compress app']);
});

test('inverting puts the busiest first, and keeps the zoom', async () => {
  await reader.open('app.html');
  await reader.choose('Inverted');
  assert.deepEqual((await reader.labels()).slice(0, 5), ['all', 'malloc', 'draw', 'compress', 'parse']);
  assert.equal((await reader.box('malloc')).share, 55);
  await reader.choose('Top down');
  await reader.click('draw');
  await reader.choose('Inverted');
  assert.deepEqual((await reader.labels()).slice(0, 3), ['all', 'draw', 'malloc']);
  assert.equal((await reader.box('malloc')).share, 33);
  await reader.choose('Top down');
  assert.equal((await reader.box('draw')).share, 100);
});

test('the table sorts by self time, total time and name, and counts recursion once', async () => {
  await reader.open('app.html');
  assert.deepEqual((await reader.rows()).slice(0, 2), ['55.0% 55.0% malloc libc.so.6', '20.0% 30.0% draw app']);
  await page.click('#columns >> text=Total');
  assert.deepEqual((await reader.rows()).slice(0, 3), [
    '0% 80.0% main app',
    '55.0% 55.0% malloc libc.so.6',
    '10.0% 50.0% parse app',
  ]);
  await page.click('#columns >> text=Function');
  assert.equal((await reader.rows())[0], '15.0% 20.0% compress app');
});

test("a row of the table shows that function's callers and callees", async () => {
  await reader.open('app.html');
  await page.click('#rows >> text=malloc');
  assert.deepEqual((await reader.labels('#callers')).slice(0, 4), ['malloc', 'parse', 'draw', 'compress']);
  assert.match(await reader.hover('draw', '#callers'), / 100 samples/);
  await page.click('#rows >> text=draw');
  assert.equal((await reader.box('malloc', '#callees')).share, 33);
  await page.click('#close-function');
  assert.equal((await reader.box('main')).share, 80);
});

test('zooming into a small frame brings out the calls that were too small to draw', async () => {
  await reader.open('slivers.html');
  const big = await reader.box('big');
  const row = (await reader.boxes()).filter(({ y }) => y === big.y);
  const small = row.find(({ width }) => width > 1 && width < 4);
  assert.match(await reader.tipOf(small), /^small/);
  await page.mouse.down();
  await page.mouse.up();
  const tiny = (await reader.boxes()).at(-1);
  assert.match(await reader.tipOf(tiny), /^tiny.*<0.1%, 1 sample\n/s);
});

test('a deep stack can be scrolled to its end, and long names lose their parameters first', async () => {
  await reader.open('deep.html');
  await page.locator('#graph .scroller').evaluate((scroller) => scroller.scrollTo(0, scroller.scrollHeight));
  assert.ok((await reader.labels()).includes('store::Table::find'));
  assert.match(await reader.hover('store::Table::find'), /^store::Table<std::pair/);
});

test('running and waiting time are shown apart, or together', async () => {
  await reader.open('waits.html');
  assert.deepEqual(await reader.labels(), ['all', 'main', 'work']);
  await reader.choose('Waiting 1.30 s');
  assert.deepEqual((await reader.labels()).slice(0, 4), ['all', 'main', 'sleep', '[blocked]']);
  await reader.choose('Both');
  assert.equal((await reader.box('sleep')).share, 93);
  await reader.open('waits.html', '#state=waiting&from=0.05&to=0.4');
  assert.match(await reader.text('#shown'), / 300 samples/);
});

test('a script frame has its file and line', async () => {
  await reader.open('scripts.html');
  assert.match(await reader.hover('handle'), /\/srv\/app\.py:12 /);
  assert.match(await reader.hover('render'), /\/srv\/view\.js:34 /);
});

test('the strip shows a spike, which can be dragged over and looked at alone', async () => {
  await reader.open('app.html');
  assert.match(await reader.text('#strip-caption'), /mean 1.25, peak 2.00/);
  const isBusyNearTop = (share) =>
    page.locator('#strip-canvas').evaluate((canvas, share) => {
      const [red, , blue] = canvas.getContext('2d').getImageData(share * canvas.width, 8, 1, 1).data;
      return blue - red > 50;
    }, share);
  assert.deepEqual([await isBusyNearTop(0.3), await isBusyNearTop(0.7)], [false, true]);

  const { x, y, width } = await page.locator('#strip-canvas').boundingBox();
  await page.mouse.move(x + (width * 695) / 800, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + (width * 505) / 800, y + 10);
  await page.mouse.up();
  assert.match(await page.evaluate(() => location.href), /#from=0.5&to=0.7$/);
  assert.deepEqual((await reader.labels()).sort(), ['all', 'compress', 'draw', 'main', 'malloc', 'start']);
  assert.match(await reader.text('#shown'), / 400 samples/);
  await page.click('#whole-time');
  assert.match(await reader.text('#shown'), / 1000 samples/);
});

test('the page of a filtered recording counts time from the start of the capture', async () => {
  await reader.open('late.html', '#from=0.5&to=0.7');
  assert.match(await reader.text('#shown'), / 400 samples/);
});

test('the page of several recordings chooses its range by the clock', async () => {
  await reader.open('hours.html');
  assert.match(await reader.text('#headline'), /2023-11-14 22:00:00 to 2023-11-15 01:00:00 UTC/);
  assert.equal(await page.inputValue('#from'), '2023-11-14T22:00');
  await page.fill('#from', '2023-11-15T00:30');
  await page.locator('#from').blur();
  assert.deepEqual(await reader.labels(), ['all', 'main', 'night']);
  assert.match(await reader.text('#shown'), / 1800 samples/);
});

test('a recording without samples says so', async () => {
  await reader.open('empty.html');
  const texts = await page.locator('#graph canvas').evaluate((canvas) => canvas.texts);
  assert.deepEqual(texts, ['There are no samples to show.']);
});

test('a double click zooms to the frame that was under the pointer', async () => {
  // Zooming scrolls a deep graph.
  await reader.open('deep.html');
  const { x, y } = (await reader.boxes())[25];
  await page.mouse.dblclick(x + 20, y + 8);
  const zoom = await page.evaluate(() => new URLSearchParams(location.hash.slice(1)).get('zoom'));
  assert.equal(zoom.split('.').length, 25);
});

test("Esc leaves the callers' view, the inverted view and the zoom in turn, wherever the focus is", async () => {
  await reader.open('app.html');
  await reader.click('draw');
  await reader.choose('Inverted');
  await page.click('#rows >> text=malloc');
  const fields = [];
  for (let presses = 0; presses < 3; ++presses) {
    await reader.press('Escape');
    fields.push(await page.evaluate(() => [...new URLSearchParams(location.hash.slice(1)).keys()].join()));
  }
  assert.deepEqual(fields, ['zoom,direction', 'zoom', '']);
});

test("the zoomed frame's share can be read in a narrow window", async () => {
  for (const width of [1000, 820, 400]) {
    await reader.open('deep.html', '', width);
    await reader.search('find');
    await reader.press('Enter');
    assert.match(await reader.text('#shown'), /100%, 10 samples$/);
    assert.ok(await page.locator('#shown').evaluate((shown) => shown.scrollWidth <= shown.clientWidth), `${width}`);
  }
});

test('a page that was cut short says so, wherever the cut is', async () => {
  const whole = readFileSync('app.html', 'utf8');
  for (const before of ['</style>', '<main>', '</script>\n<script>', 'open().catch']) {
    writeFileSync('cut.html', whole.slice(0, whole.indexOf(before) - 10));
    await page.goto(addressOf('cut.html'));
    assert.match(await reader.text('body'), /^This file is cut short/, before);
  }
});

test('a page that is damaged says so', async () => {
  await page.goto(page.url().replace(/\w+\.html.*/, 'damaged.html'));
  await page.waitForSelector('#warnings:has-text("The file is damaged")');
});
