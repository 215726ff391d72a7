// Naming the programs whose allocations the library of --heap does not see, and handing them to probes.
#pragma once

#include <map>
#include <set>

#include "core/pipeline/pipeline.h"

namespace skewless::capture {

class ProbedHeaps;

// Programs are mapped below their libraries. Null if it has no file.
const process::Mapping* program_of(const process::Process& process);

class BlindSpots final : public pipeline::Hooks {
 public:
  struct Obstacle {
    std::string finding;  // the rest of a sentence about the program
    bool is_for_probes = false;
    bool is_static_go = false;
  };

  // Without a library, nothing is launched.
  BlindSpots(pipeline::Pipeline& pipeline, const std::string& library, ProbedHeaps& probed);

  // What the library itself has found. `change` is a skl_heap_change.
  void add(const process::Process& process, std::uint64_t change);

  void mapped(const process::Process& process, const process::Mapping& mapping) override;
  void target_found(const process::Process& process) override;
  void ended(const process::Process& process) override;
  void adjust(Nanos time) override;
  void end_recording() override { adjust(now()); }

 private:
  struct Starting {
    const process::Process* process = nullptr;
    std::string program;
    Nanos since = 0;
  };
  void inspect(const process::Process& process, const process::Mapping& program);
  void tell(const std::string& program, std::string_view finding);

  pipeline::Pipeline& pipeline_;
  const std::string library_;  // its file's name
  ProbedHeaps& probed_;
  std::map<std::uint32_t, Starting> starting_;  // the processes that have yet to load it
  std::map<std::string, Obstacle> inspected_;
  std::set<std::string> told_;
};

}  // namespace skewless::capture
