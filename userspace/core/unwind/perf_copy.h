// Walking what the kernel copies for a perf sample: the user's registers, and the stack from its pointer up.
#pragma once

#include <cstdint>
#include <string_view>

#include "abi/registers.h"
#include "abi/table.h"

namespace skewless::unwind {

// The registers that a walk can use, as perf_event_attr::sample_regs_user names them.
std::uint64_t perf_register_mask();
// `values` has a word for each bit of `mask`.
skl_registers perf_registers(std::string_view values, std::uint64_t mask);

// For the sampled frame. An epilogue's CFI goes on listing the registers that it has popped. perf copies nothing below
// the stack pointer, but their values are back in the registers.
skl_rule without_popped_registers(skl_rule rule, const skl_frame& frame);

}  // namespace skewless::unwind
