import assert from 'node:assert/strict';
import { test } from 'node:test';
import { page, reader } from './suite.mjs';

test('dragging over the durations leaves the time within those requests', async () => {
  await reader.open('requests.html');
  assert.match(await reader.text('#durations-caption'), /Durations of 21 'request'/);
  assert.deepEqual((await reader.labels()).sort(), ['all', 'between', 'main', 'rare', 'usual']);

  const { x, y, width } = await page.locator('#duration-bars').boundingBox();
  await page.mouse.move(x + width / 2, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + width - 2, y + 10);
  await page.mouse.up();
  await page.reload();
  await reader.ready();
  assert.match(await reader.text('#durations-caption'), /within 1 of 21/);
  assert.deepEqual(await reader.labels(), ['all', 'main', 'rare']);
  assert.match(await reader.hover('rare'), /45 samples/);

  await page.locator('#duration-bars button').first().press('Enter');
  assert.deepEqual((await reader.labels()).sort(), ['all', 'main', 'rare', 'usual']);
  await page.click('#all-durations');
  assert.ok((await reader.labels()).includes('between'));
});
