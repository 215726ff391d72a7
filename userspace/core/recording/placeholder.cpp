#include "core/recording/placeholder.h"

#include <fmt/core.h>

#include "core/base/strings.h"

namespace skewless::recording {

Name placeholder(const Module& module, std::uint64_t offset) {
  switch (module.kind) {
    case ModuleKind::file:
    case ModuleKind::vdso: {
      const std::string_view file = base_name(module.path);
      return {module.id, offset, SymbolStatus::file_missing, {{fmt::format("{}+{:#x}", file, offset)}}};
    }
    // One name for all of a module's frames: their addresses differ from run to run and tell a reader nothing.
    case ModuleKind::kernel: return {module.id, offset, SymbolStatus::no_symbol, {{"[kernel]"}}};
    case ModuleKind::jit: return {module.id, offset, SymbolStatus::no_jit_name, {{"[jit]"}}};
    default: return {module.id, offset, SymbolStatus::not_mapped, {{"[unmapped]"}}};
  }
}

}  // namespace skewless::recording
