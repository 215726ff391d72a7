import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { addressOf } from './browser.mjs';
import { page, reader } from './suite.mjs';

async function tabTo(selector) {
  for (let presses = 0; presses < 40; ++presses) {
    await reader.press('Tab');
    if (await page.evaluate((wanted) => document.activeElement.matches(wanted), selector)) return;
  }
  assert.fail(`Tab does not reach ${selector}`);
}

test('the keyboard alone reaches everything', async () => {
  await reader.open('app.html');
  await tabTo('#graph .scroller');
  await reader.press('ArrowDown', 'ArrowDown', 'ArrowRight');
  assert.match(await reader.text('#tip'), /^draw.*300 samples/s);
  await reader.press('Enter');
  assert.equal((await reader.box('draw')).share, 100);
  await reader.press('c');
  assert.deepEqual((await reader.labels('#callers')).slice(0, 2), ['draw', 'main']);
  await tabTo('#close-function');
  await reader.press('Enter', 'Escape');
  assert.equal((await reader.box('draw')).share, 30);

  await reader.press('/', 'c', 'o', 'm', 'Enter');
  assert.equal((await reader.box('compress')).share, 100);
  await tabTo('#rows button');
  await reader.press('Enter');
  assert.deepEqual(await reader.labels('#callees'), ['compress', 'malloc']);
  await tabTo('#to');
  await page.keyboard.type('0.6');
  await tabTo('#thread');
  await reader.press('End');
  await tabTo('#direction input');
  await reader.press('ArrowRight');
  assert.match(
    await page.evaluate(() => location.href),
    /#thread=worker.*&to=0.6&zoom=[\d.]+&direction=inverted&search=com$/,
  );
});

test('nothing overflows a window that is 400 px wide', async () => {
  const views = [
    ['app.html', '#search=/(/&from=0.2&zoom=0'],
    ['waits.html', '#fn=0'],
    ['diff.html', ''],
    ['deep.html', ''],
    ['odd.html', ''],
  ];
  for (const [file, fragment] of views) {
    await reader.open(file, fragment, 400);
    await page.click('summary');
    await reader.settle();
    const overflowing = await page
      .locator('body, button, input, select, canvas, table, dd, li, h1')
      .evaluateAll((all) =>
        all.filter((each) => each.getBoundingClientRect().right > 400).map((each) => each.outerHTML),
      );
    assert.deepEqual(overflowing, [], file);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), file);
  }
  await reader.open('app.html', '', 400);
  await reader.click('draw');
  assert.equal((await reader.box('draw')).share, 100);
  await page.click('#rows >> text=malloc');
  const { y } = await reader.box('malloc', '#callers');
  assert.ok(y > 0 && y < 800);
});

test('odd names stay text, in the page and in the picture', async () => {
  const [target, ...names] = readFileSync('odd.txt', 'utf8').trimEnd().split('\n');
  await reader.open('odd.html');
  assert.deepEqual(
    await page.locator('#rows button').evaluateAll((all) => all.map(({ title }) => title.split('\n')[0]).sort()),
    names.toSorted(),
  );
  const { y } = await reader.box('all');
  const tips = [];
  for (const box of await reader.boxes()) if (box.y > y) tips.push((await reader.tipOf(box)).split('\n')[0]);
  assert.deepEqual(tips.sort(), names.toSorted());
  assert.equal(await page.title(), target);
  assert.equal(await page.locator('img').count(), 0);
  assert.equal(await page.locator('#thread option').count(), names.length + 1);

  await page.goto(addressOf('odd.svg'));
  assert.equal(await page.locator('parsererror, script, img').count(), 0);
  const titles = await page.locator('g > title').allTextContents();
  assert.deepEqual(
    titles
      .slice(1)
      .map((title) => /: (.*) \(app\)$/s.exec(title)[1])
      .sort(),
    names.toSorted(),
  );
});
