#include "collect/blocked_threads.h"

#include "base/files.h"

namespace skewless::collect {

void add_blocked_threads(const process::Process& process, Nanos time, kernel::Sampler& sampler, SampleQueue& samples) {
  constexpr std::size_t kStackBytes = 64 * kKiB;
  for (const auto& [tid, thread] : process.running) {
    // "running", or a system call's number and arguments, then the stack pointer and the program counter.
    const std::string path = fmt::format("/proc/{}/task/{}/syscall", process.pid, tid);
    const std::string state = read_file(path).value_or("");
    const std::size_t pc_at = state.rfind(' ');
    if (pc_at == std::string::npos) continue;
    const skl_frame frame{.pc = std::strtoull(&state[pc_at], nullptr, 16),
                          .sp = std::strtoull(&state[state.rfind(' ', pc_at - 1)], nullptr, 16),
                          .interrupted = 1};
    std::string stack = process::read_memory(tid, frame.sp, kStackBytes);
    const skl_waiter waiter{
        .since = static_cast<__u64>(time), .slot = SKL_WAIT_SLOTS - 1, .pid = static_cast<__u32>(process.pid)};
    const skl_sample header{.record = {.time = static_cast<__u64>(time), .kind = SKL_RECORD_WAIT_STACK},
                            .end = SKL_WALK_NEEDS_TABLE,
                            .flags = SKL_SAMPLE_SNAPSHOT_CUT,
                            .slot = SKL_WAIT_SLOTS - 1};
    if (frame.pc != 0 && read_file(path) == state && sampler.add_waiter(tid, waiter))
      samples.add_blocked(thread.lock(), header, frame, std::move(stack));
  }
}

}  // namespace skewless::collect
