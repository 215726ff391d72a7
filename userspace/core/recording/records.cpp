#include "core/recording/records.h"

#include <array>

namespace skewless::recording {
namespace {

template <typename Enum, typename... Names>
std::string_view pick(Enum value, Names... names) {
  return std::array<std::string_view, sizeof...(names)>{names...}.at(static_cast<std::size_t>(value));
}

}  // namespace

std::string_view name_of(Architecture architecture) { return pick(architecture, "x86_64", "arm64"); }

std::string_view name_of(Clock clock) { return pick(clock, "timer", "tick"); }

std::string_view name_of(Engine engine) { return pick(engine, "bpf", "perf"); }

std::string_view name_of(UnwindMode mode) { return pick(mode, "auto", "fp", "leaf"); }

std::string_view name_of(StackEnd end) {
  return pick(end, "complete", "depth_limit", "unreadable_stack", "no_unwind_info", "unsupported_rule", "bad_frame",
              "bad_return_address", "snapshot_limit", "leaf_only", "frame_pointers", "stale_mapping", "unknown",
              "table_not_ready", "file_unreadable");
}

std::string_view name_of(SymbolStatus status) {
  return pick(status, "named", "no_symbol", "file_missing", "no_jit_name", "not_mapped");
}

std::string_view name_of(LossKind kind) {
  return pick(kind, "ring_full", "throttled", "mapping_records", "tables_full", "markers", "waits", "no_walk_state",
              "events_skipped", "heap_releases", "marker_sources", "socket_calls", "overlapping", "task_stacks",
              "unanswered");
}

}  // namespace skewless::recording
