// Naming the programs whose allocations the library of --heap does not see.
#pragma once

#include <map>
#include <set>

#include "core/pipeline/pipeline.h"

namespace skewless::capture {

class BlindSpots final : public pipeline::Hooks {
 public:
  BlindSpots(pipeline::Pipeline& pipeline, const std::string& library);

  // What the library itself has found. `change` is a skl_heap_change.
  void add(const process::Process& process, std::uint64_t change);

  void mapped(const process::Process& process, const process::Mapping& mapping) override;
  void target_found(const process::Process& process) override;
  void ended(const process::Process& process) override;
  void adjust(Nanos time) override;
  void end_recording() override { adjust(now()); }

 private:
  struct Starting {
    std::string program;
    Nanos since = 0;
  };
  void inspect(const process::Process& process, const process::Mapping& program);
  void tell(const std::string& program, std::string_view finding);

  pipeline::Pipeline& pipeline_;
  const std::string library_;                   // its file's name
  std::map<std::uint32_t, Starting> starting_;  // the processes that have yet to load it
  std::set<std::string> inspected_, told_;
};

}  // namespace skewless::capture
