<?php
// Runs twin callers through closures that are made anew, each at the address of the last.
function left($made, $depth) { return $depth ? right($made, $depth - 1) : $made(); }
function right($made, $depth) { return $depth ? left($made, $depth - 1) : $made(); }

echo "started\n";
for ($number = 0;; ++$number) {
    $made = $number % 3
        ? function () { for ($i = 0; $i < 20000; ++$i); }
        : function () { for ($i = 0; $i < 30000; ++$i); };
    $number % 2 ? left($made, 9) : right($made, 9);
    unset($made);
}
