import assert from 'node:assert/strict';
import { test } from 'node:test';
import { page, reader } from './suite.mjs';

test('a search takes text, a regular expression with flags, a library or a file', async () => {
  await reader.open('app.html');
  for (const search of ['malloc', 'MALLOC', ' malloc ', '/MalLoc/i', '/^mal/g', 'libc', 'libc.so.6', '/libc|libm/'])
    assert.equal(await reader.search(search), '550 ms, 55.0%, 550 samples', search);
  assert.equal(await reader.search('/^(parse|malloc)$/'), '650 ms, 65.0%, 650 samples');
  assert.equal(await reader.search('/MalLoc/'), 'No match');
  assert.equal(await reader.search('ap'), 'No match');
  assert.match(await reader.search('/(/'), /Invalid regular expression/);
  await page.click('#legend >> text=libc.so.6');
  assert.deepEqual(await reader.rows(), ['55.0% 55.0% malloc libc.so.6']);

  await reader.open('scripts.html');
  await reader.search('app.py');
  assert.deepEqual(await reader.rows(), ['50.0% 50.0% handle app.py:12']);
});

test('matches in slivers are marked and listed, and the rest is dimmed', async () => {
  await reader.open('slivers.html');
  assert.match(await reader.search('memcpy'), / 307 samples/);
  assert.deepEqual(await reader.rows(), ['1.0% 1.0% memcpy app']);
  const boxes = await reader.boxes();
  const bright = boxes.filter(({ alpha }) => alpha === 1);
  assert.ok(bright.length >= 3);
  for (const { width, label } of bright) assert.ok(width >= 2 && !label);
  assert.ok((await reader.box('big')).alpha < 0.25);
});

test('Enter steps through the places of a match, the widest first', async () => {
  await reader.open('slivers.html');
  await reader.search('memcpy');
  await reader.press('Enter');
  assert.deepEqual(await reader.labels(), ['all', 'main', 'caller_7', 'memcpy']);
  assert.match(await reader.text('#matched'), /place 1 of 300$/);
  await reader.press('Enter', 'Enter', 'Shift+Enter');
  assert.match(await reader.text('#matched'), /place 2 of 300$/);
  assert.equal((await reader.box('memcpy')).share, 100);
  assert.match(await reader.text('#shown'), / 1 sample$/);

  await reader.open('app.html', '#direction=inverted&search=compress');
  await page.click('#previous');
  assert.deepEqual(await reader.labels(), ['all', 'malloc', 'compress', 'start']);
});

test('only the frames that lead to a match stay pale, in either direction', async () => {
  const alphas = async (...labels) => {
    const boxes = await reader.boxes();
    return labels.map((wanted) => boxes.find(({ label }) => label === wanted).alpha.toFixed(2));
  };
  await reader.open('app.html', '#search=draw');
  assert.deepEqual(await alphas('draw', 'main', 'parse', 'start'), ['1.00', '0.45', '0.18', '0.18']);
  await reader.choose('Inverted');
  assert.deepEqual(await alphas('draw', 'malloc', 'compress', 'main'), ['1.00', '0.45', '0.18', '0.18']);
});
