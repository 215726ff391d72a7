// Spins in outer > middle > inner for a second of CPU time.
function inner(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum += Math.sqrt(i);
  return sum;
}
function middle(n) {
  return inner(n) + 1;
}
function outer(n) {
  return middle(n) + 1;
}
while (process.cpuUsage().user < 1e6) outer(2e6);
