// The first pass over a recording: all that must be known before a sample can be understood.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/recording/name_runs.h"
#include "read/profile/load.h"

namespace skewless::profile {

struct CatalogFrame {
  static constexpr recording::NameRuns::Id kNoName = ~0U;  // only a script's frame
  std::uint64_t offset = 0;
  recording::NameRuns::Id name = kNoName;
};

struct CatalogModule {
  recording::Module record;
  std::vector<CatalogFrame> frames;  // distinct, and in order of offset
  recording::NameRuns names;
  std::vector<recording::JitCode> code;
  std::unordered_map<std::uint32_t, recording::ScriptCode> scripts;  // by id
};

// Text in it is printable, but for that of modules.
struct Catalog : CaptureAccount {
  std::vector<Event> events;  // those that were sampled, in the order in which the user named them
  std::int64_t taken = -1;    // as in recording::End
  std::uint64_t intact_bytes = 0;
  std::uint64_t capture_bytes = 0;  // as in recording::ReadResult
  std::size_t likely_stack_nodes = 0;
  bool lacks_names = false;  // of frames that a symbolizer is asked for
  std::string warning;

  std::map<recording::ProcessId, recording::Process> processes;
  std::map<recording::ThreadId, recording::Thread> threads;
  std::map<recording::ModuleId, CatalogModule> modules;
  std::vector<recording::CollectorCost> collector_costs;
  std::map<std::uint32_t, std::uint64_t> occurred;  // by event
  std::vector<recording::RateChange> rate_changes;
  std::vector<recording::HeapWatch> heap_watches;
  std::uint64_t joined_stacks = 0;
  bool has_sample_labels = false;
  std::unordered_map<recording::ThreadId, recording::RunTime> run_times;  // each thread's sum, and its last time
  std::set<recording::ProcessId> with_exact_inlining;  // JVMs whose arguments ask for it, or for no inlining
};

// Whether a Capture's target is a command line, and not processes that ran already.
bool is_command(const std::string& target);
// A Capture's target: of a command line, only the program.
std::string without_arguments(const std::string& target);

// Every frame but a script's gets a Name: from `new_names`, else the stored one, else a placeholder.
Catalog read_catalog(int fd, const std::string& name, const std::vector<recording::Record>& new_names);

}  // namespace skewless::profile
