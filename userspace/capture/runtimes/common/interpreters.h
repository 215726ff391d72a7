// Following the interpreters in the target's processes: telling their readers of each, and taking their stacks.
#pragma once

#include <map>
#include <unordered_map>

#include "capture/kernel/script_readers.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/common/sent_code.h"
#include "core/base/clock.h"
#include "core/pipeline/hooks.h"
#include "core/process/file_cache.h"
#include "core/tables/table_store.h"
#include "core/unwind/walk.h"

namespace skewless::runtimes {

struct HostReader;

class Interpreters final : public pipeline::Hooks {
 public:
  Interpreters(kernel::Sampler& sampler, tables::TableStore& tables);
  ~Interpreters() override;

  // Loads the readers that this command is likely to need, so that they are there for its first samples.
  void expect(std::string_view command_line);

  // An interpreter that was running before we came is made ready for its first sample.
  bool wants_early(const process::Mapping& mapping) const override;
  void opened(const process::Process& process, const process::Mapping& mapping, bool is_new) override;
  // Samples lack what a module adds until the reader is told of it, and libraries tend to be loaded in a row.
  bool is_busy() const override { return now() < expects_module_until_; }
  void ended(const process::Process& process) override;
  void process_forgotten(const process::Process& process) override { processes_.erase(process.id); }

  // A skl_script_code or a skl_script_stack.
  void add(std::string_view ring_record);
  // These give null for a process that has no interpreter. The first is for the sample that has just been read.
  std::shared_ptr<const ScriptStack> stack_of(const process::Process& process, const skl_record& sample);
  std::shared_ptr<const ScriptStack> read_sleeping(const process::Thread& thread);

  // For a walk of a copy of a stack. This is all 0 unless the process has a virtual machine that we can read.
  skl_vm_code vm_code_of(const process::Process& process) const;
  // Runs that machine's reader from `frame`, which it moves on, and appends to `script`. Returns how many frames the
  // reader has sent, as a pass's mark counts them, and why it stopped.
  std::pair<std::uint32_t, skl_script_end> run_vm_pass(const process::Process& process, Nanos time,
                                                       std::span<const unwind::StackRange> stack, skl_frame& frame,
                                                       const skl_registers* sampled, ScriptStack& script);

 private:
  struct KnownFile {
    std::weak_ptr<process::MappedFile> file;
    std::shared_ptr<Interpreter> interpreter;  // null for most
    bool has_loop_code = false;
    std::pair<const InterpreterKind*, ProcessWords> module{};  // if it is one of that kind's
  };
  struct KnownProcess {
    std::shared_ptr<const Interpreter> file;
    MappedInterpreter interpreter;
    skl_script_end without_record = SKL_SCRIPT_NOT_READ;
    bool published = false;
    skl_script_process for_reader{};
    // For a virtual machine:
    std::shared_ptr<process::MappedFile> unattached;
    Nanos next_attempt = 0;
    unsigned attempts = 0;
    Attachment attached;
    std::shared_ptr<Pid> live_thread;  // through which its memory is read; 0 once it has ended
    std::string unloadings_seen;
    Nanos unloaded_before = 0;  // when that count was last found changed
  };

  KnownFile& know(const std::shared_ptr<process::MappedFile>& file);
  void find_interpreter(const process::Process& process, const process::Mapping& mapping);
  bool take_module(const process::Mapping& mapping, KnownProcess& known) const;
  bool load_reader(const InterpreterKind& kind);
  void withdraw(const process::Process& process, KnownProcess& known);
  void publish(const process::Process& process, KnownProcess& known);
  void attach(const process::Process& process, KnownProcess& known);
  static bool may_have_unloaded(const process::Process& process, KnownProcess& known, Nanos since);
  void add_code(std::string_view record);
  std::shared_ptr<const ScriptStack> resolve(const process::Process& process, const KnownProcess& known, Nanos time,
                                             std::string_view record) const;

  kernel::ScriptReaders readers_;
  tables::TableStore& tables_;
  std::unordered_map<std::uint32_t, KnownFile> files_;  // by file id
  std::size_t files_at_next_purge_ = 1024;
  std::unordered_map<std::uint32_t, KnownProcess> processes_;  // by process id
  Nanos expects_module_until_ = 0;
  SentCode code_;
  std::vector<std::string> last_stacks_;  // each state's record
  std::map<const InterpreterKind*, std::unique_ptr<HostReader>> host_readers_;
  std::unique_ptr<skl_script_stack> host_stack_;
};

}  // namespace skewless::runtimes
