<?php
// Spins at known points, and prints the interpreter's own backtrace of each. See known_points.py.

// An entry names a function and the place from which it was called.
function tell(array $trace) {
    $frames = [];
    foreach ($trace as $i => $call) {
        $caller = $trace[$i + 1] ?? ['function' => '{main}'];
        $name = isset($caller['class']) ? "$caller[class]::$caller[function]" : $caller['function'];
        $frames[] = sprintf('%s|%s|%d', $name === 'eval' ? '{main}' : $name, $call['file'] ?? '', $call['line'] ?? 0);
    }
    echo implode(';', array_reverse($frames)), "\n";
}

function cpu_seconds() {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6;
}

function spin() {
    tell(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS));
    for ($end = cpu_seconds() + 0.06; cpu_seconds() < $end;) {
        for ($count = 0; $count < 30000; ++$count);
    }
}

function at_sort_key() { spin(); return 0; }
function at_generator() { yield spin(); }
function delegates($depth) { yield from $depth ? delegates($depth - 1) : at_generator(); }
function delegates_first() { yield from delegates(2); }
function at_fiber() { $values = [1, 2]; usort($values, 'at_sort_key'); }
function at_depth() { spin(); }
function at_größe_函数() { spin(); }

function recurse($depth) {
    $depth ? recurse($depth - 1) : at_depth();
}

class Shape {
    function __construct() { $this->at_method(); }

    function at_method() {
        try {
            throw new Exception('to reach the catch clause');
        } catch (Exception $e) {
            spin();
        }
    }
}

function main() {
    new Shape();
    $values = [1, 2];
    usort($values, 'at_sort_key');
    foreach (at_generator() as $value);
    foreach (delegates_first() as $value);
    if (PHP_VERSION_ID >= 80100) (new Fiber('at_fiber'))->start();
    recurse(900);
    at_größe_函数();
    for ($number = 0; $number < 8; ++$number) {
        eval("function at_reused_$number() { spin(); } at_reused_$number();");
    }
}

main();
