// Reading the script frames of a thread that was asleep before we came, without stopping or tracing it.
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <sstream>

#include "capture/runtimes/common/host_reader.h"
#include "core/base/files.h"

namespace skewless::runtimes {
namespace {

Address robust_list_of(Pid tid) {
  Address head = 0;
  std::size_t size = 0;
  return syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? head : 0;
}

// Only a tracer may ask for it. But glibc registers a list of locks for each thread, at a fixed distance from it.
Address thread_pointer_of(Pid tid) {
  return robust_list_of(tid) + (reinterpret_cast<Address>(__builtin_thread_pointer()) - robust_list_of(0));
}

Address awaited_futex(const std::string& system_call) {
  long number = 0;
  Address address = 0, operation = 0;
  std::istringstream(system_call) >> number >> std::hex >> address >> operation;
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  return number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) ? address : 0;
}

}  // namespace

std::string read_sleeping_thread(const process::Thread& thread, const InterpreterKind& kind,
                                 const skl_script_layout& layout, const skl_script_process& process,
                                 const std::function<void(std::string_view)>& add_code) {
  const std::string task = fmt::format("/proc/{}/task/{}/", thread.process->pid, thread.tid);
  const std::optional<std::string> switches = read_file(task + "schedstat");
  const std::optional<std::string> system_call = read_file(task + "syscall");
  const Fd memory(open((task + "mem").c_str(), O_RDONLY | O_CLOEXEC));
  if (!system_call || system_call->starts_with("running") || !memory) return {};

  const auto reader = std::make_unique<HostReader>();
  reader->task = {.process = process,
                  .salt = skl_mix(thread.process->id, static_cast<__u64>(thread.process->read_time)),
                  .thread_pointer = thread_pointer_of(thread.tid),
                  .futex = awaited_futex(*system_call),
                  .is_main_thread = thread.tid == thread.process->pid};
  reader->layout = layout;
  reader->read = [&](void* to, std::size_t bytes, Address address) {
    return pread(memory.get(), to, bytes, static_cast<off_t>(address)) == static_cast<ssize_t>(bytes);
  };
  reader->send = add_code;
  const auto stack = std::make_unique<skl_script_stack>();
  reader->walk(kind, *stack);
  if (read_file(task + "syscall") != system_call || read_file(task + "schedstat") != switches) return {};
  return std::string(as_record(*stack));
}

}  // namespace skewless::runtimes
