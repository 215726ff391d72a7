// Spends its time on line 11 of cart.ts, after it has printed the stack trace of the call that leads there.
import { dedupe, fill } from "./cart";

declare const process: { cpuUsage(): { user: number } };

class Checkout {
  label = "«€𝔁»";

  total(length: number): number {
    const count = (length > 0 ? dedupe : printTrace)(fill(length)).length;
    return count + this.label.length;
  }
}

function printTrace(): [] {
  console.log(new Error().stack);
  return [];
}

const runAll = (checkout: Checkout) => {
  for (let length = 0; process.cpuUsage().user < 500_000 || length === 0; length = 2000) {
    checkout.total(length);
  }
};

runAll(new Checkout());
