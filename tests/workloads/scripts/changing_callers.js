// Runs one function under twin callers, which are optimized, and deoptimized while they are on the stack. New closures
// take the addresses of old ones. It needs --allow-natives-syntax.
function leaf(caller) {
  let sum = 0;
  for (let i = 0; i < 50000; ++i) sum ^= i;
  if (caller) %DeoptimizeFunction(caller);
  for (let i = 0; i < 50000; ++i) sum ^= i;
  return sum;
}
%NeverOptimizeFunction(leaf);

function left(deoptimize) {
  return (() => leaf(deoptimize && left) + 1)() + 1;
}

function right(deoptimize) {
  return (() => leaf(deoptimize && right) + 1)() + 1;
}

console.log('started');
for (let round = 0; ; ++round) {
  const caller = round % 2 ? left : right;
  if (round % 5 === 0) {
    %PrepareFunctionForOptimization(caller);
    caller(false);
    %OptimizeFunctionOnNextCall(caller);
  }
  caller(round % 3 === 0);
  if (round % 7 === 0) gc({ type: round % 4 ? 'minor' : 'major' });
}
