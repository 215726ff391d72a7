// Spins at known points, and prints V8's own stack trace of each. See known_points.py.
// It needs --allow-natives-syntax, to choose tiers, and --expose-gc. Its argument is the add-on calls_back.c.
const fs = require('fs');
const vm = require('vm');
const { Worker, isMainThread } = require('worker_threads');

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (error, sites) => sites.filter((site) => site.getLineNumber() && !site.isAsync());

function tell() {
  const [, , ...callers] = new Error().stack;
  const frames = callers.map(
    (site) => `${site.getFunctionName() || '(anonymous)'}|${site.getFileName() ?? ''}|${site.getLineNumber()}`);
  fs.writeSync(1, `${frames.reverse().join(';')}\n`);
}

function cpuSeconds() {
  return parseInt(fs.readFileSync('/proc/thread-self/schedstat', 'latin1')) / 1e9;
}

function spin(work) {
  tell();
  for (const end = cpuSeconds() + 0.06; cpuSeconds() < end; work?.()) {
    for (let count = 0; count < 100000; ++count);
  }
}
%NeverOptimizeFunction(spin);

let isWarm = true;
function spinOnceWarm() { if (isWarm) spin(); }
%NeverOptimizeFunction(spinOnceWarm);

// The constants make bytecodes of each width. The loop is there so that a builtin is inlined too.
function inTier(tier, compile, newline) {
  const text = `(function make(spinOnceWarm, check) {
    function inner(values) {
      let sum = values[0] + 1000 + values[0] * 100000;
      spinOnceWarm();
      return sum + 1;
    }
    function middle(values) {
      values.forEach(inner);
      return values.length;
    }
    return [function outer(values) {
      check();
      const first = inner(values);

      return first + middle(values);
    }, middle, inner];
  })`.replaceAll('\n', newline);
  let isInTier = true;
  const check = () => { isInTier = tier.has(functions[0]); };
  %NeverOptimizeFunction(check);
  const functions = vm.runInThisContext(text, { filename: `${tier.name}.js`, lineOffset: 100 })(spinOnceWarm, check);
  for (const each of functions) %PrepareFunctionForOptimization(each);
  isWarm = false;
  for (let round = 0; round < 3; ++round) functions[0]([[1]].flat());
  isWarm = true;
  compile(functions);
  functions[0]([[1]].flat());
  if (!isInTier) throw new Error(`not in ${tier.name}`);
}

// An old V8 cannot be asked about every tier.
function tierNamed(name) {
  try {
    return { name, has: new Function('f', `return %ActiveTierIs${name}(f)`) };
  } catch {
    return { name, has: () => true };
  }
}

function inEveryTier() {
  inTier(tierNamed('Ignition'), () => {}, '\r\n');
  inTier(tierNamed('Sparkplug'), (functions) => functions.forEach((each) => %CompileBaseline(each)), '\n');
  inTier(tierNamed('Turbofan'), ([outer]) => %OptimizeFunctionOnNextCall(outer), '\u2028');
  if (parseInt(process.versions.node) >= 24)
    inTier(tierNamed('Maglev'), ([outer]) => %OptimizeMaglevOnNextCall(outer), '\r');
}

class Shape {
  constructor() { this.atMethod(); }

  atMethod() {
    try {
      throw new Error('to reach the catch clause');
    } catch {
      spin();
    }
  }
}

const helpers = {};
helpers.atInferredName = function () { spin(); };
function* atGenerator() { yield spin(); }
function atSortKey() { spin(); return 0; }
function atCallback() { spin(); }
function atGröße_函数() { spin(); }
function atCollection() { spin(gc); }
function recurse(depth) { depth ? recurse(depth - 1) : spin(); }

async function atAwait() {
  await null;
  spin();
}

function main() {
  new Shape();
  helpers.atInferredName();
  [1, 2].sort(atSortKey);
  for (const value of atGenerator());
  recurse(900);
  atGröße_函数();
  inEveryTier();
  atCollection();
  require(process.argv[2]).callBack(atCallback);
  for (let number = 0; number < 4; ++number) {
    (0, eval)(`(function atReused${number}(spin) { spin(); })`)(spin);
    gc();
  }
  atAwait();
  new Worker(__filename);
}

if (isMainThread) main();
else inEveryTier();
