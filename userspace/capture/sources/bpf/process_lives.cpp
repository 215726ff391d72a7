#include "capture/sources/bpf/process_lives.h"

#include <sys/wait.h>

#include "abi/process_lives.h"

namespace skewless::capture {

namespace {

void add_process_event(std::string_view ring_record, pipeline::Pipeline& pipeline) {
  const auto event = elf::load<skl_process_event>(ring_record, 0);
  const auto time = static_cast<Nanos>(event.record.time);
  process::Process& process =
      *pipeline.processes.thread_at(static_cast<Pid>(event.pid), static_cast<Pid>(event.tid), time)->process;
  const int status = event.wait_status;
  if (status < 0)
    process.command = process::split_command(ring_record.substr(sizeof event, event.command_bytes));
  else
    process.exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  pipeline.recorder.changed(process);
}

}  // namespace

void follow_process_lives(const BpfParts& parts) {
  parts.ring.on_bytes(SKL_RECORD_PROCESS,
                      [&pipeline = parts.pipeline](std::string_view record) { add_process_event(record, pipeline); });
}

}  // namespace skewless::capture
