// Prints as JSON how many milliseconds a page takes to open, and to answer each key of a search.
//
//   node page_times.mjs FILE.html ROUNDS SEARCH

import { addressOf, launch } from '../../tests/offline/page/browser.mjs';

const [file, rounds, search] = process.argv.slice(2);

/** Runs in the page. Each time runs until the frame that shows the result has been drawn. */
async function measure(text) {
  const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  while (!document.querySelector('#shown:not(:empty)')) await drawn();
  await drawn();
  const open = performance.now();
  await pause(1000); // a reader looks before typing
  const field = document.getElementById('search');
  const keys = [];
  for (const key of text) {
    await pause(150);
    const start = performance.now();
    field.value += key;
    field.dispatchEvent(new Event('input'));
    await drawn();
    keys.push(performance.now() - start);
  }
  return { open, keys };
}

const browser = await launch();
const times = [];
for (let round = 0; round < Number(rounds); ++round) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  await page.waitForTimeout(1000); // until the browser has finished starting
  await page.goto(addressOf(file));
  times.push(await page.evaluate(measure, search));
  await page.close();
}
await browser.close();
console.log(JSON.stringify(times));
