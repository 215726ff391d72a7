// Events and the heap in words.
#pragma once

#include <string>
#include <vector>

#include "read/profile/account.h"
#include "read/profile/heap.h"

namespace skewless::profile {

// "1.25 MiB": three digits and a unit.
std::string bytes_text(double bytes);
// "±3.1%", or "exact".
std::string error_text(double error, double of);

// "page-faults: 8012 occurred; 801 samples (one in 10), 0 lost, 100% complete stacks, 2.1 ms in the BPF program"
std::string event_text(const EventAccount& event, const recording::Capture& capture);
// Topics and their texts: "heap", "1.2 GiB (±2.1%) allocated, 200 MiB (±10%) live at the peak, ...", and where they
// apply "managed" and "watched". None without a heap.
std::vector<std::pair<std::string, std::string>> heap_lines(const Heap& heap);
// "25 ms to 1.2 s"
std::string followed_text(const Unfollowed& unfollowed);

}  // namespace skewless::profile
