// `record --jit`: asking the launched command's runtimes to name their code and keep their frames walkable.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/command.h"
#include "core/base/user.h"
#include "core/pipeline/hooks.h"
#include "core/recording/records.h"

namespace skewless::runtimes {

class JitSetup final : public pipeline::Hooks {
 public:
  // Adds to the settings in `environment`, which is that of a command that will run as `user`. With BPF, frames
  // are read from a runtime's memory, so the settings which that makes needless are left out.
  JitSetup(Environment& environment, const std::optional<User>& user, bool with_bpf);
  JitSetup(const JitSetup&) = delete;
  // Removes the files that the settings caused, so it must outlive JitWatcher::finish().
  ~JitSetup() override;

  // "VARIABLE=VALUE ...": what was set.
  const std::string& added() const { return added_; }
  // For every process of the launched tree.
  void process_seen(Pid pid_in_namespace);
  void began(const process::Process& process) override { process_seen(process.pid); }

 private:
  void remove_perf_map(Pid pid) const;
  void remove_v8_logs(const std::string& directory) const;
  bool is_new_file(const std::string& path) const;

  std::optional<User> user_;
  Nanos start_unix_;
  std::string spew_directory_;  // Firefox's, if we made it
  // The runtimes that write a perf map only because of us. The others' files are the user's.
  std::set<recording::Language> caused_;
  std::set<Pid> pids_;
  std::set<std::string> working_directories_;  // where V8 leaves a log that cannot be turned off
  std::string added_;
};

// A short line on which of those runtimes a profile shows, going by the names of its sampled files.
std::string describe_runtimes(const std::vector<std::string>& file_names, bool has_unnamed_code);

// For a runtime, such as "Java 7 or older", whose frames cannot be read from its memory.
std::string_view remedy_for_version(std::string_view runtime);

}  // namespace skewless::runtimes
