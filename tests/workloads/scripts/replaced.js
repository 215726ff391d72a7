// Makes one function after another. With --single-threaded-gc and --no-compilation-cache, the closure and the bytecode
// of each get the addresses of the last.
const vm = require('vm');

function leaf() {
  let sum = 0;
  for (let i = 0; i < 3000000; ++i) sum ^= i;
  return sum;
}

function runNew(number) {
  const made = vm.compileFunction(`return function made${10000 + (number % 89999)}(f) { return f() + 1; }`)();
  gc({ type: 'minor' });
  made(leaf);
}

console.log('started');
for (let number = 0; ; ++number) {
  runNew(number);
  gc();
}
