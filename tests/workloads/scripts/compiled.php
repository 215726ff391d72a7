<?php
// Runs in compiled code, which a native sort calls back.
if (!opcache_get_status()['jit']['on']) exit(1);

function heavy($count) { for ($sum = 1; $count > 0; --$count) $sum = ($sum * 31 + $count) & 0xffff; return $sum; }
function light($count) { for ($sum = 1; $count > 0; --$count) $sum = ($sum * 31 + $count) & 0xffff; return $sum; }
function rank($a, $b) { return heavy(3000) + light(1000) + $a - $b; }
function outer($values) { usort($values, 'rank'); }

while (($usage = getrusage())['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6 < 0.5) outer(range(1, 12));
