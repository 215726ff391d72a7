import assert from 'node:assert/strict';
import { test } from 'node:test';
import { page, reader } from './suite.mjs';

test('the heap has a switch for allocated, peak and live bytes', async () => {
  await reader.open('heap.html');
  assert.deepEqual(await reader.labels(), ['all', 'main', 'load', 'leak']);
  assert.match(await reader.hover('load'), /6\.00 MiB, 75\.0%/);
  await reader.choose('At the peak 7.00 MiB');
  assert.match(await reader.hover('leak'), /1\.00 MiB, 14\.3%/);
  await reader.choose('Live at the end 2.00 MiB');
  await page.reload();
  await reader.ready();
  assert.deepEqual(await reader.labels(), ['all', 'main', 'leak']);
});

test('live bytes over time are those of the frame that is zoomed to', async () => {
  await reader.open('heap.html');
  assert.match(await reader.text('#live-caption'), /everything: at most 7\.00 MiB, and 2\.00 MiB at the end/);
  await reader.click('load');
  assert.match(await reader.text('#live-caption'), /load: at most 6\.00 MiB, and 0 B at the end/);
});

test('a range of time chooses blocks by their allocation', async () => {
  await reader.open('heap.html', '#heap=live&from=0.25');
  assert.match(await reader.hover('leak'), /1\.00 MiB, 100%/);
  assert.match(await reader.text('#strip-caption'), /never freed/);
});

test('another event is counted in its occurrences', async () => {
  await reader.open('faults.html');
  assert.match(await reader.hover('touch'), /30 page-faults, 100%/);
});
