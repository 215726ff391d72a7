// What the checks share: one browser, and the folder of files that page_test.cpp has made, which is the current one.

import assert from 'node:assert/strict';
import { after, afterEach } from 'node:test';
import { launch, Reader } from './browser.mjs';

const browser = await launch();
export const reader = await Reader.start(browser);
export const { page } = reader;

afterEach(() => assert.deepEqual(reader.faults.splice(0), []));
after(() => browser.close());
