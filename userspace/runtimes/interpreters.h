// Recognizing the interpreters in the target's processes, and making sense of what their readers send.
#pragma once

#include <unordered_map>

#include "kernel/script_readers.h"
#include "process/file_cache.h"
#include "runtimes/script_stack.h"

namespace skewless::runtimes {

class Interpreters {
 public:
  explicit Interpreters(kernel::Sampler& sampler);

  // Whether a file's name alone suggests one.
  static bool is_likely(std::string_view path);
  // Loads the readers that this command is likely to need, so that they are there for its first samples.
  void expect(std::string_view command_line);
  // For each mapping whose file has been opened.
  void mapped(const process::Process& process, const process::Mapping& mapping);
  void ended(const process::Process& process);
  void forget(const process::Process& process);

  // A skl_script_code or a skl_script_stack.
  void add(std::string_view ring_record);
  // These give null for a process that has no interpreter. The first is for the sample that has just been read.
  std::shared_ptr<const ScriptStack> stack_of(const process::Process& process, const skl_record& sample);
  std::shared_ptr<const ScriptStack> read_sleeping(const process::Thread& thread);

 private:
  struct KnownFile {
    std::weak_ptr<process::MappedFile> file;
    std::shared_ptr<Interpreter> interpreter;  // null for most
    bool has_cold_loop = false;
  };
  struct KnownProcess {
    MappedInterpreter interpreter;
    skl_script_end without_record = SKL_SCRIPT_NOT_READ;
    bool published = false;
  };

  KnownFile& know(const std::shared_ptr<process::MappedFile>& file);
  bool load_reader(const InterpreterKind& kind);
  void add_code(std::string_view record);
  std::shared_ptr<const ScriptStack> resolve(const MappedInterpreter& interpreter, std::string_view record) const;

  kernel::ScriptReaders readers_;
  std::unordered_map<std::uint32_t, KnownFile> files_;  // by file id
  std::size_t files_at_next_purge_ = 1024;
  std::unordered_map<std::uint32_t, KnownProcess> processes_;  // by process id
  ScriptCodes codes_;
  std::vector<std::string> last_stacks_;  // each CPU's record
};

}  // namespace skewless::runtimes
