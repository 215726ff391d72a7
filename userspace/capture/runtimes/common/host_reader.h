// Running a reader of bpf/runtimes in the collector.
#pragma once

#include <functional>

#include "abi/script_reader.h"
#include "core/process/process_table.h"
#include "core/scripts/interpreter.h"

namespace skewless::runtimes {

struct HostReader : skl_script_reader {
  std::function<bool(void* to, std::size_t bytes, Address address)> read;
  std::function<void(std::string_view code_record)> send;

  std::function<bool(std::uint64_t key)> was_sent;  // may be empty
  std::vector<skl_memo> memos;

  // Sets `read` from a function like ReadMemory.
  void read_through(auto memory) {
    read = [memory](void* to, std::size_t bytes, Address address) {
      return memory(address, bytes).copy(static_cast<char*>(to), bytes) == bytes;
    };
  }

  // `task` and `layout` must have been set.
  void walk(const InterpreterKind& kind, skl_script_stack& stack) {
    std::memset(recent, 0, sizeof recent);
    std::memset(cache, 0, sizeof cache);
    std::memset(codes, 0, sizeof codes);
    memos.clear();
    run_vm_pass(kind, stack);
  }

  // The same, but keeps what it has learnt.
  void run_vm_pass(const InterpreterKind& kind, skl_script_stack& stack) {
    skl_start_walk(this);
    int end = kind.begin(this);
    for (int step = 0; step < SKL_MAX_SCRIPT_STEPS && end == SKL_SCRIPT_GOES_ON; ++step)
      end = skl_take_step(this, &stack, kind.step(this));
    skl_end_walk(this, &stack, end);
  }
};

// As the ring would have it: without the frames that are not in use.
inline std::string_view as_record(const skl_script_stack& stack) {
  return {reinterpret_cast<const char*>(&stack),
          offsetof(skl_script_stack, frames) + stack.count * sizeof(skl_script_frame)};
}

// Gives the skl_script_stack of a sleeping thread, as the ring would, after passing its skl_script_code records to
// `add_code`. Empty if the thread has not slept all the while.
std::string read_sleeping_thread(const process::Thread& thread, const InterpreterKind& kind,
                                 const skl_script_layout& layout, const skl_script_process& process,
                                 const std::function<void(std::string_view)>& add_code);

}  // namespace skewless::runtimes

SKL_INLINE bool skl_read(skl_script_reader* reader, void* to, __u64 bytes, __u64 address) {
  return bytes == 0 || static_cast<skewless::runtimes::HostReader*>(reader)->read(to, bytes, address);
}

SKL_INLINE bool skl_remembers(const skl_script_reader*) { return true; }

SKL_INLINE bool skl_was_sent(skl_script_reader* reader, __u64 key) {
  const auto& was_sent = static_cast<skewless::runtimes::HostReader*>(reader)->was_sent;
  return was_sent && was_sent(key);
}

SKL_INLINE skl_memo* skl_memo_at(skl_script_reader* reader, __u32 index) {
  constexpr std::size_t kMemos = 4096;
  auto& memos = static_cast<skewless::runtimes::HostReader*>(reader)->memos;
  memos.resize(kMemos);
  return &memos[index % kMemos];
}

SKL_INLINE bool skl_send(skl_script_reader* reader, __u64 bytes) {
  static_cast<skewless::runtimes::HostReader*>(reader)->send({reinterpret_cast<const char*>(&reader->code), bytes});
  return true;
}
