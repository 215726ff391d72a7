// Rules for the functions in which Go's runtime moves from a goroutine's stack to the thread's own.
#pragma once

#include <string_view>
#include <vector>

#include "core/elf/gopclntab.h"
#include "core/unwind/frame_state.h"
#include "core/unwind/instruction.h"
#include "core/unwind/table_builder.h"

namespace skewless::unwind {

class GoStackSwitches {
 public:
  // Before Go 1.17, no flag marks them.
  static bool is_known(std::string_view name);

  void add(std::string_view name, const Code& code, const std::vector<elf::GoTable::Run>& sp_deltas);
  // For the instructions at which the stack depths do not hold.
  void add_patches(const Machine& machine, std::vector<Patch>& patches) const;

 private:
  struct Function {
    std::string_view name;
    Code code;
    std::int64_t frame_bytes;  // with the return address
  };
  std::vector<Function> functions_;
};

}  // namespace skewless::unwind
