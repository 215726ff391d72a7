// Builds trees from the profile that flame_graph.cpp writes, and has d3-flame-graph draw them. Names reach the page
// as text nodes only.
'use strict';

const element = (id) => document.getElementById(id);
const profile = JSON.parse(element('profile').textContent);
const {sides, functions, threads, callers, callees} = profile;
const rows = profile.rows.map(([side, thread, call, count]) => ({side, thread, call, count}));
const isDiff = sides.length === 2;

const SMALLEST_SHARE = 1e-4;  // narrower calls are left out, which bounds the size of a tree
const HINT = 'Click a frame to zoom in.';
const MATCH_COLOR = '#e9a3f5';
// Hue and saturation. The busiest libraries of native code get a hue each, and the rest share that of the kind.
const KINDS = {
  native: [215, 15], kernel: [24, 90], javascript: [50, 90], script: [105, 50], waiting: [35, 15], label: [0, 0],
};
const LIBRARY_TONES = [[208, 75], [165, 50], [255, 65], [345, 65]];

function append(parent, tag, text = '') {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

const shownSide = () => isDiff ? Number(element('side').value) : 0;
const percent = (part, whole) => `${(whole > 0 ? 100 * part / whole : 0).toFixed(2)}%`;
const seconds = (node, side) => node.counts[side] * sides[side].period_seconds;

function shownRows() {
  const thread = Number(element('thread').value);
  return thread < 0 ? rows : rows.filter((row) => row.thread === thread);
}

function newNode(fn) {
  return {fn, name: fn < 0 ? 'all' : functions[fn].name, counts: [0, 0], below: new Map()};
}

function childOf(node, fn) {
  if (!node.below.has(fn)) node.below.set(fn, newNode(fn));
  return node.below.get(fn);
}

// Outermost functions first.
function growFromCallers(root, shown) {
  const nodes = [root];
  const counts = sides.map(() => new Float64Array(callers.length));
  for (const row of shown) counts[row.side][row.call] += row.count;
  for (const ofSide of counts)
    for (let call = callers.length - 1; call > 0; --call) ofSide[callers[call]] += ofSide[call];
  for (let call = 1; call < callers.length; ++call) {
    if (counts.every((ofSide) => ofSide[call] === 0)) continue;
    nodes[call] = childOf(nodes[callers[call]], callees[call]);
    counts.forEach((ofSide, side) => nodes[call].counts[side] += ofSide[call]);
  }
}

// Innermost functions first, each above those that called it.
function growFromLeaves(root, shown, isWide) {
  const pending = [[root, shown.map((row) => ({...row}))]];
  while (pending.length > 0) {
    const [node, walks] = pending.pop();
    for (const [fn, group] of d3.group(walks.filter((walk) => walk.call !== 0), (walk) => callees[walk.call])) {
      const child = childOf(node, fn);
      for (const walk of group) {
        child.counts[walk.side] += walk.count;
        walk.call = callers[walk.call];
      }
      if (isWide(child)) pending.push([child, group]);
    }
  }
}

function buildTree() {
  const side = shownSide();
  const shown = shownRows();
  const root = newNode(-1);
  for (const row of shown) root.counts[row.side] += row.count;
  const isWide = (node) => node.counts[side] > SMALLEST_SHARE * root.counts[side];
  element('invert').checked ? growFromLeaves(root, shown, isWide) : growFromCallers(root, shown);
  for (const pending = [root]; pending.length > 0;) {
    const node = pending.pop();
    node.value = node.counts[side];
    node.children = d3.sort([...node.below.values()].filter(isWide), (child) => child.name);
    for (const child of node.children) pending.push(child);
  }
  return root;
}

function busiestLibraries() {
  const native = rows.filter((row) => functions[callees[row.call]].kind === 'native');
  const self = d3.rollup(native, (group) => d3.sum(group, (row) => row.count),
                         (row) => functions[callees[row.call]].library);
  return d3.sort(self.keys(), (library) => -self.get(library)).slice(0, LIBRARY_TONES.length);
}
const libraries = busiestLibraries();

const toneColor = ([hue, saturation], shade = 0.5) => `hsl(${hue}, ${saturation}%, ${72 + 12 * shade}%)`;

// Full colour at a change by half.
function changeColor(before, after) {
  const change = Math.min(1, 2 * Math.abs(after - before) / (Math.max(before, after) || 1));
  return d3.interpolateRgb('#e8e8e8', after > before ? '#f2715f' : '#5fa2f2')(change);
}

function colorOf(node) {
  if (matches[node.fn]) return MATCH_COLOR;
  if (isDiff) return changeColor(seconds(node, 0), seconds(node, 1));
  if (node.fn < 0) return toneColor(KINDS.label);
  const {kind, library} = functions[node.fn];
  return toneColor(kind === 'native' && LIBRARY_TONES[libraries.indexOf(library)] || KINDS[kind], node.fn * 0.618034 % 1);
}

function describe(node, root) {
  const library = node.fn < 0 ? '' : functions[node.fn].library;
  const name = library ? `${node.name} (${library})` : node.name;
  if (!isDiff)
    return `${node.value} samples, ${seconds(node, 0).toFixed(3)} s, ${percent(node.value, root.value)}: ${name}`;
  const [before, after] = [seconds(node, 0), seconds(node, 1)];
  const change = before === 0 ? 'new' : `${after >= before ? '+' : ''}${percent(after - before, before)}`;
  return `${before.toFixed(3)} s → ${after.toFixed(3)} s (${change}): ${name}`;
}

let matches = [];  // by function
let chart = null;

function search() {
  const term = element('search').value;
  let test = (name) => term !== '' && name.toLowerCase().includes(term.toLowerCase());
  try {
    const pattern = /^\/.+\/$/.test(term) && new RegExp(term.slice(1, -1));
    if (pattern) test = (name) => pattern.test(name);
  } catch (error) {
    matches = [];
    element('matched').textContent = error.message;
    return;
  }
  matches = functions.map((fn) => test(fn.name));
  const holdsMatch = [false];
  for (let call = 1; call < callers.length; ++call)
    holdsMatch[call] = holdsMatch[callers[call]] || matches[callees[call]];
  const shown = shownRows().filter((row) => row.side === shownSide());
  const found = d3.sum(shown, (row) => holdsMatch[row.call] ? row.count : 0);
  element('matched').textContent = term && `${found} samples, ${percent(found, d3.sum(shown, (row) => row.count))}`;
}

function draw() {
  search();
  chart?.destroy();
  const root = buildTree();
  const idle = root.value > 0 ? HINT : 'There are no samples to show.';
  element('details').textContent = idle;
  chart = root.value === 0 ? null : flamegraph.default()
      .width(element('graph').clientWidth)
      .inverted(true)  // grows downwards, so the root is on the first screen however deep the stacks are
      .transitionDuration(0)
      .minFrameSize(0.5)
      .resetHeightOnZoom(true)
      .setColorMapper((frame) => colorOf(frame.data))
      .setLabelHandler((frame) => describe(frame.data, root))
      .setDetailsHandler((text) => element('details').textContent = text ?? idle);
  if (chart) d3.select('#graph').datum(root).call(chart);
}

function showAccounts() {
  document.title = element('title').textContent = profile.title;
  sides.forEach((side, index) => {
    const section = append(element('accounts'), 'section');
    if (isDiff) append(section, 'h2', `${index === 0 ? 'Before' : 'After'}: ${side.target}`);
    const list = append(section, 'dl');
    for (const {topic, text} of side.account) {
      const line = append(list, 'div');
      append(line, 'dt', topic);
      append(line, 'dd', text);
    }
  });
}

function legend() {
  if (isDiff) return [['less time', changeColor(1, 0)], ['same', changeColor(1, 1)], ['more time', changeColor(0, 1)]];
  const kinds = ['kernel', 'javascript', 'script', 'waiting'].filter((kind) => functions.some((fn) => fn.kind === kind));
  return [...libraries.map((library, index) => [library, toneColor(LIBRARY_TONES[index])]),
          ...kinds.map((kind) => [kind, toneColor(KINDS[kind])])];
}

function showControls() {
  const counts = d3.rollup(rows, (group) => d3.sum(group, (row) => row.count), (row) => row.thread);
  const total = d3.sum(counts.values());
  element('thread').add(new Option('All threads', -1));
  for (const [thread, count] of d3.sort(counts, ([, count]) => -count))
    element('thread').add(new Option(`${threads[thread]}: ${percent(count, total)}`, thread));
  element('side').hidden = !isDiff;
  for (const [text, color] of legend()) append(element('legend'), 'span', text).style.background = color;

  for (const id of ['thread', 'side', 'invert']) element(id).addEventListener('change', draw);
  element('reset').addEventListener('click', () => chart?.resetZoom());
  element('search').addEventListener('input', () => {
    search();
    chart?.update();
  });
  addEventListener('resize', () => chart?.width(element('graph').clientWidth).update());
}

showAccounts();
showControls();
draw();
