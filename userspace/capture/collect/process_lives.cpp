#include "capture/collect/process_lives.h"

#include <sys/wait.h>

#include "abi/process_lives.h"
#include "capture/collect/sample_queue.h"

namespace skewless::collect {

void add_process_event(std::string_view ring_record, process::ProcessTable& processes, Recorder& recorder) {
  const auto event = copy_of<skl_process_event>(ring_record);
  const auto time = static_cast<Nanos>(event.record.time);
  process::Process& process =
      *processes.thread_at(static_cast<Pid>(event.pid), static_cast<Pid>(event.tid), time)->process;
  const int status = event.wait_status;
  if (status < 0)
    process.command = process::split_command(ring_record.substr(sizeof event, event.command_bytes));
  else
    process.exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  recorder.changed(process);
}

}  // namespace skewless::collect
