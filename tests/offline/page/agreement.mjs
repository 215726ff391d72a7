// One real recording as report.json, p.html, p.svg and p.speedscope.json, and a part of it as part.json.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { addressOf } from './browser.mjs';
import { page, reader } from './suite.mjs';

const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

/** From name and count pairs. Functions of one name in several libraries are summed, and zeros are left out. */
function sums(pairs) {
  const counts = new Map();
  for (const [name, count] of pairs) if (count > 0) counts.set(name, (counts.get(name) ?? 0) + count);
  return counts;
}

const reported = (file, measure) => sums(readJson(file).functions.map((each) => [each.name, each[measure]]));

async function listed(column) {
  while (await page.isVisible('#more')) await page.click('#more');
  const read = (rows, at) =>
    rows.map((row) => [
      row.querySelector('button').title.split('\n')[0],
      Number(/(\d+) sample/.exec(row.cells[at].title)[1]),
    ]);
  return sums(await page.locator('#rows tr').evaluateAll(read, column));
}

test('the page agrees with report on every function, also within a range of time', async () => {
  await reader.open('p.html');
  assert.deepEqual(await listed(0), reported('report.json', 'self'));
  assert.deepEqual(await listed(1), reported('report.json', 'total'));
  assert.match(await reader.hover('sixty'), new RegExp(` ${reported('report.json', 'total').get('sixty')} samples`));
  await reader.open('p.html', '#from=0.2&to=0.55');
  assert.deepEqual(await listed(1), reported('part.json', 'total'));
});

test('the picture agrees with report, in its words and in its widths', async () => {
  await page.goto(addressOf('p.svg'));
  assert.equal(await page.locator('parsererror').count(), 0);
  const frames = await page.locator('g').evaluateAll((all) =>
    all.map((g) => {
      const [, count, name] = /^(\d+) samples, .*?: (.*?)( \(\S+\))?$/.exec(g.querySelector('title').textContent);
      return { name, count: Number(count), width: g.querySelector('rect').getBBox().width };
    }),
  );
  const [all] = frames;
  assert.equal(all.count, readJson('report.json').samples.recorded);
  for (const name of ['main', 'sixty', 'thirty', 'ten']) {
    const count = sums(frames.map((frame) => [frame.name, frame.count])).get(name);
    assert.ok(count > 0);
    assert.equal(count, reported('report.json', 'total').get(name));
  }
  for (const { count, width } of frames) assert.ok(Math.abs(width - (all.width * count) / all.count) < 1);
});

test("speedscope's file agrees with report on every function", () => {
  const { shared, profiles } = readJson('p.speedscope.json');
  const milliseconds = 1000 / 997;
  const stacks = profiles.flatMap(({ samples, weights }) =>
    samples.map((frames, index) => ({ frames, count: Math.round(weights[index] / milliseconds) })),
  );
  const nameOf = (frame) => shared.frames[frame].name.replace(/ \([^.(][^(]*\)$/, '');
  const by = (chosen) =>
    sums(stacks.flatMap(({ frames, count }) => chosen(frames).map((frame) => [nameOf(frame), count])));
  assert.deepEqual(
    by((frames) => frames.slice(-1)),
    reported('report.json', 'self'),
  );
  assert.deepEqual(
    by((frames) => [...new Set(frames)]),
    reported('report.json', 'total'),
  );
});
