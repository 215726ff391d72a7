// What this user may do with perf events, found by trying.
#pragma once

namespace skewless::kernel {

// These throw an Error that names the cause and the remedy. The first is about the user's own processes.
void require_perf_events();
void require_cpu_events();

bool may_sample_kernel();
// Their buffers count against it.
void raise_memory_lock_limit();

}  // namespace skewless::kernel
