// LLVM's sample profile, as text. A function is "NAME:TOTAL:ENTRIES", and has a line "PLACE: COUNT CALLEE:COUNT..." for
// each place in it, and "PLACE: NAME:TOTAL" for each inlined call, whose own lines are indented further.
#include "read/formats/writers.h"

#include <fmt/format.h>

#include "read/formats/source_counts.h"

namespace skewless::formats {
namespace {

std::string text_of(const SourcePlace& place) {
  return place.block == 0 ? std::to_string(place.line) : fmt::format("{}.{}", place.line, place.block);
}

void write_body(const SourceBody& body, std::size_t depth, std::string& text) {
  for (const auto& [place, line] : body.lines) {
    text += fmt::format("{:{}}{}: {}", "", depth, text_of(place), whole_count(line.count));
    for (const auto& [callee, count] : line.callees)
      if (whole_count(count) > 0) text += fmt::format(" {}:{}", callee, whole_count(count));
    text += '\n';
  }
  for (const auto& [call, callee] : body.inlined) {
    text += fmt::format("{:{}}{}: {}:{}\n", "", depth, text_of(call.first), call.second, whole_count(callee.total));
    write_body(callee, depth + 1, text);
  }
}

}  // namespace

std::string write_llvm_samples(const profile::Profile& profile, const Options& options, const Sink& sink) {
  const SourceCounts counts = source_counts_of(profile, options, Compiler::llvm);
  for (const auto& [name, body] : counts.functions) {
    std::string text = fmt::format("{}:{}:{}\n", name, whole_count(body.total), whole_count(body.entries));
    write_body(body, 1, text);
    sink(text);
  }
  return counts.warning;
}

}  // namespace skewless::formats
