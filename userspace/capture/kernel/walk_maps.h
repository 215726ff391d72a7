// The maps by which the BPF programs walk a stack. A replay has its own in their place.
#pragma once

#include <cstdint>
#include <span>

#include "abi/maps.h"
#include "abi/table.h"
#include "core/base/units.h"

namespace skewless::kernel {

class WalkMaps {
 public:
  virtual ~WalkMaps() = default;

  // Memory that the programs read as it is written.
  virtual std::span<std::uint32_t> table_words() const = 0;
  virtual std::span<skl_mapping> mappings() const = 0;
  virtual std::span<skl_rule> rules() const = 0;

  // False if the map is full.
  virtual bool set_process(Pid pid, const skl_process& process) = 0;
  virtual void remove_process(Pid pid) = 0;
};

}  // namespace skewless::kernel
