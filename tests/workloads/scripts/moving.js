// Makes pairs of functions for ever, drops most of them, and has the garbage collector compact the rest.
// calleeN is on line N % 50 + 1 of madeN.js, and only callerN, on the next line, calls it.
const vm = require('vm');

function make(number) {
  const text = `function callee${number}(n) { let sum = 0; for (let i = 0; i < n; ++i) sum ^= i * ${number}; return sum; }
    return function caller${number}(n) { return callee${number}(n) + 1; };`;
  return vm.compileFunction('\n'.repeat(number % 50) + text, [], { filename: `made${number}.js` })();
}

const kept = [];
console.log('started');
for (let number = 0; ; ++number) {
  kept[Math.floor(Math.random() * 16)] = make(number);
  kept.forEach((caller) => {
    for (let call = 0; call < 40; ++call) caller(10000);
  });
  if (number % 2) gc();
}
