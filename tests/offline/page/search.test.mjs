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

test('a search without slashes is a regular expression if it can be nothing else', async () => {
  await reader.open('app.html');
  assert.equal(await reader.search('draw|Compress'), '500 ms, 50.0%, 500 samples');
  assert.equal(await reader.search('operator||'), 'No match');
  await reader.open('odd.html');
  assert.match(await reader.search('\\x0a'), / 3 samples$/);
});

test('an expression that would never finish is given up, also from the address', async () => {
  await reader.open('deep.html', `#search=${encodeURIComponent('/(\\w+_?)+!/')}`);
  assert.match(await reader.matched(), /takes too long/);
  assert.match(await reader.search('/find/'), / 10 samples$/);
});

test('the share of a search and the table are of the zoomed frame', async () => {
  await reader.open('app.html');
  await reader.click('draw');
  assert.deepEqual(await reader.rows(), ['66.7% 100% draw app', '33.3% 33.3% malloc libc.so.6']);
  assert.equal(await reader.search('malloc'), '100 ms, 33.3%, 100 samples within draw');
  await reader.press('Enter');
  assert.deepEqual(await reader.labels(), ['all', 'main', 'draw', 'malloc']);
  assert.equal(await reader.matched(), '100 ms, 33.3%, 100 samples within draw; place 1 of 1');
  assert.deepEqual(await reader.rows(), ['33.3% 33.3% malloc libc.so.6']);
  assert.equal(await reader.search('compress'), 'No match within draw; 200 ms, 20.0%, 200 samples in all');

  await reader.open('app.html', '#direction=inverted');
  await reader.click('malloc');
  assert.equal(await reader.search('draw'), '100 ms, 18.2%, 100 samples within malloc');
  assert.deepEqual(await reader.rows(), ['0% 18.2% draw app']);
});

test('a chip of the legend selects the code of its colour and no other', async () => {
  await reader.open('node.html');
  await page.click('#legend >> text="node"');
  assert.deepEqual(await reader.rows(), ['25.0% 100% uv_run node']);
  await page.click('#legend >> text=javascript');
  assert.deepEqual(await reader.rows(), ['50.0% 50.0% (anonymous) a.js:1', '25.0% 25.0% (anonymous) a.js:2']);
  assert.deepEqual((await reader.labels()).slice(2), ['(anonymous) (a.js:1)', '(anonymous) (a.js:2)']);
});
