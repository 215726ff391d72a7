import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { page, reader } from './suite.mjs';

function hueOf({ color }) {
  const [red, , blue] = color.match(/\w\w/g).map((hex) => Number.parseInt(hex, 16));
  if (Math.abs(red - blue) < 20) return 'grey';
  return red > blue ? 'red' : 'blue';
}

test('a diff colours only significant changes, and draws new code and code that is gone', async () => {
  await reader.open('diff.html');
  const expected = { grew: 'red', fresh: 'red', shrank: 'blue', gone: 'blue', noisy: 'grey', steady: 'grey' };
  for (const [name, hue] of Object.entries(expected)) assert.equal(hueOf(await reader.box(name)), hue, name);
  assert.match(await reader.hover('grew'), /300 ms → 900 ms \(\+200%\)/);
  assert.match(await reader.hover('noisy'), /no significant change/);

  // It got slower for one of its two callers, whose total time grew with it.
  const copies = (await reader.boxes()).filter(({ label }) => label === 'copy');
  assert.deepEqual(copies.map(hueOf), ['red', 'grey']);
  assert.equal(hueOf(await reader.box('busier')), 'red');

  await reader.choose('Inverted');
  for (const [name, hue] of Object.entries(expected)) assert.equal(hueOf(await reader.box(name)), hue, name);
  await page.getByRole('radio', { name: 'After', exact: true }).check();
  assert.ok(!(await reader.labels()).includes('gone'));
});

test('a diff ranks its changes beside the graph', async () => {
  await reader.open('diff.html', '#widths=after');
  assert.deepEqual(await reader.rows(), [
    'Slower',
    '300 ms 900 ms +200% grew app',
    '400 ms 810 ms +102% copy app',
    'New',
    '0 350 ms new fresh app',
    'Faster',
    '600 ms 300 ms −50% shrank app',
    'Gone',
    '450 ms 0 gone gone app',
  ]);
  await page.click('#rows button >> text=gone');
  assert.deepEqual(await reader.labels('#callers'), ['gone', 'main']);
  await reader.choose('Total');
  assert.ok((await reader.rows()).includes('200 ms 600 ms +200% busier app'));
  await reader.search('noisy');
  assert.deepEqual(await reader.rows(), ['180 ms 210 ms +17% noisy app']);
});

test("a diff has the terminal's warnings", async () => {
  await reader.open('unlike.html');
  const said = readFileSync('unlike.txt', 'utf8').match(/(?<=warning: ).*/g);
  assert.match(said.join(), /waiting time/);
  assert.deepEqual(
    await page.locator('#warnings li').allInnerTexts(),
    said.map((text) => `Warning: ${text}`),
  );
});

test('a diff of a program that is slower all over opens on that, and not on its one faster function', async () => {
  await reader.open('spread.html');
  assert.match(await reader.text('#whole'), /^The whole is slower: 3.00 s → 3.80 s \(\+27%\)\. Most of that is spread/);
  assert.deepEqual((await reader.rows()).slice(0, 2), ['Slower', '2.60 s 3.60 s +38% work app']);
  await reader.choose('Self');
  assert.deepEqual(await reader.rows(), ['Faster', '400 ms 200 ms −50% tuned app']);
});
