#include "read/report/annotated.h"

#include <algorithm>

#include "core/base/json_writer.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "read/analysis/script_lines.h"
#include "read/profile/account_text.h"
#include "read/profile/namesakes.h"

namespace skewless::report {
namespace {

using analysis::Place;
using analysis::SelfAndTotal;

std::string source_text(const AnnotatedFunction& function, Place place) {
  const auto found = function.sources.find(place.file);
  if (found == function.sources.end() || place.line == 0 || place.line > found->second.lines.size()) return {};
  return found->second.lines[place.line - 1];
}

std::string unindented(const std::string& text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

// A caller's frame lies in the last byte of its call.
SelfAndTotal time_of(const symbols::ListedInstruction& instruction,
                     const std::map<std::uint64_t, SelfAndTotal>& times) {
  SelfAndTotal sum;
  for (auto at = times.lower_bound(instruction.offset);
       at != times.end() && at->first < instruction.offset + instruction.size; ++at)
    sum = {sum.self + at->second.self, sum.total + at->second.total};
  return sum;
}

std::string instruction_text(const symbols::ListedInstruction& instruction) {
  return instruction.callee.empty() ? instruction.text
                                    : fmt::format("{} <{}>", instruction.text, printable(instruction.callee));
}

class AnnotationText {
 public:
  AnnotationText(const profile::Profile& profile, const AnnotatedFunction& function, std::size_t context,
                 const TextWriter& out)
      : profile_(profile), function_(function), time_(function.time), context_(context), out_(out) {}

  void write() const {
    summary();
    for (const auto& [library, listing] : function_.listings) instructions(library, listing);
    if (!function_.listings.empty()) return;
    for (auto line = time_.lines.upper_bound(Place{}); line != time_.lines.end();
         line = time_.lines.lower_bound({line->first.file + 1, 0}))
      source(line->first.file);
  }

 private:
  static constexpr const char* kLeftOut = "...";

  std::string place_text(Place place) const {
    return fmt::format("{}:{}", profile::short_file_name(profile_.files[place.file]), place.line);
  }

  std::vector<std::string> row(const SelfAndTotal& time, std::string where, std::string text) const {
    const auto share = [](std::uint64_t part, std::uint64_t whole) {
      return part == 0 ? "" : profile::percent_text(part, whole);
    };
    return {share(time.self, time_.self), time.self == 0 ? "" : profile_.periods_text(time.self),
            share(time.total, time_.total), std::move(where), std::move(text)};
  }

  void summary() const {
    const std::uint64_t all = profile_.total_periods();
    const std::string what = profile_.unit() == profile::Unit::time ? "time" : profile_.periods_name();
    out_.heading(function_.name);
    out_.topic("self", fmt::format("{}, {} of the profile, in the function and the code inlined into it",
                                   profile_.periods_with_unit(time_.self), profile::percent_text(time_.self, all)));
    out_.topic("total", fmt::format("{}, {} of the profile, with what it calls. Shares below are of these two",
                                    profile_.periods_with_unit(time_.total), profile::percent_text(time_.total, all)));
    // Nearly all that a script's line does is a call of something.
    const auto measure = time_.is_script ? &SelfAndTotal::total : &SelfAndTotal::self;
    const auto hottest = std::ranges::max_element(time_.lines.upper_bound(Place{}), time_.lines.end(), {},
                                                  [&](const auto& line) { return line.second.*measure; });
    if (hottest != time_.lines.end()) {
      const auto& [place, time] = *hottest;
      if (time.*measure > 0)
        out_.topic("hottest", fmt::format("{}, with {} of its {} {}", place_text(place),
                                          profile::percent_text(time.*measure, time_.*measure),
                                          time_.is_script ? "total" : "self", what));
      const std::string_view caveat = analysis::caveat_for_lines_in(profile_.files[place.file]);
      if (!caveat.empty()) out_.topic("lines", caveat);
    }
    if (const auto unknown = time_.lines.find(Place{}); unknown != time_.lines.end())
      out_.topic("no line", profile::percent_text(unknown->second.total, time_.total) + " of its total " + what);
  }

  void source(profile::FileId file) const {
    const auto found = function_.sources.find(file);
    const std::size_t length = found != function_.sources.end() ? found->second.lines.size() : 0;
    Table table({"self", profile_.periods_name(), "total", "line", "source"}, 4);
    std::size_t shown = 0;  // the last line so far
    const auto plain_lines = [&](std::size_t first, std::size_t last) {
      for (std::size_t line = std::max(first, shown + 1); line <= std::min(last, length); shown = line++)
        table.add(row({}, std::to_string(line), found->second.lines[line - 1]));
    };
    for (auto at = time_.lines.lower_bound({file, 0}); at != time_.lines.end() && at->first.file == file; ++at) {
      const std::size_t line = at->first.line;
      const std::size_t first = line - std::min(line, context_);
      if (shown > 0) plain_lines(shown + 1, std::min(shown + context_, line - 1));
      if (shown > 0 && first > shown + 1 && length > 0) table.add(row({}, kLeftOut, ""));
      plain_lines(first, line - 1);
      table.add(row(at->second, std::to_string(shown = line), source_text(function_, at->first)));
      inlined_lines(at->second, table);
    }
    plain_lines(shown + 1, shown + context_);
    out_.table(found != function_.sources.end() ? found->second.path : profile_.files[file], table);
  }

  void inlined_lines(const analysis::LineTime& line, Table& table) const {
    std::vector<std::pair<std::pair<profile::FunctionId, Place>, std::uint64_t>> parts(line.inlined.begin(),
                                                                                       line.inlined.end());
    std::ranges::stable_sort(parts, std::greater{}, [](const auto& part) { return part.second; });
    for (const auto& [key, self] : parts) {
      if (100 * self < time_.self) break;
      const auto& [function, place] = key;
      const std::string code = unindented(source_text(function_, place));
      table.add(row({}, "",
                    fmt::format("    └ {} inlined from {}{} in {}", profile::percent_text(self, time_.self),
                                place == Place{} ? "an unknown line" : place_text(place),
                                code.empty() ? "" : " `" + code + "`", profile_.functions[function].name)));
    }
  }

  std::string origin(const symbols::ListedInstruction& instruction) const {
    const recording::SourceFrame& frame = instruction.functions.back();
    if (frame.file.empty() || frame.line == 0) return {};
    const std::string path = printable(frame.file);
    const auto known =
        std::ranges::find_if(function_.sources, [&](const auto& entry) { return profile_.files[entry.first] == path; });
    const std::string code = known == function_.sources.end() ? "" : source_text(function_, {known->first, frame.line});
    return fmt::format("; {}:{}{}{}", base_name(path), frame.line, code.empty() ? "" : "  ", unindented(code));
  }

  void instructions(profile::LibraryId library, const std::vector<symbols::ListedInstruction>& listing) const {
    const std::map<std::uint64_t, SelfAndTotal>& times = time_.addresses.at(library);
    std::vector<bool> near_samples(listing.size());
    for (std::size_t i = 0, filled = 0; i < listing.size(); ++i) {
      if (time_of(listing[i], times).total == 0) continue;
      for (filled = std::max(filled, i - std::min(i, context_)); filled <= std::min(i + context_, listing.size() - 1);
           ++filled)
        near_samples[filled] = true;
    }
    Table table({"self", profile_.periods_name(), "total", "address", "instruction"}, 4);
    std::string last_origin;
    const symbols::ListedInstruction* last = nullptr;
    for (std::size_t i = 0; i < listing.size(); ++i) {
      if (!near_samples[i]) continue;
      const symbols::ListedInstruction& instruction = listing[i];
      if (last != nullptr && last->address + last->size != instruction.address) table.add(row({}, kLeftOut, ""));
      last = &instruction;
      if (const std::string from = origin(instruction); !from.empty() && std::exchange(last_origin, from) != from)
        table.add(row({}, "", from));
      table.add(row(time_of(instruction, times), fmt::format("{:x}", instruction.address),
                    "  " + instruction_text(instruction)));
    }
    out_.table(profile_.libraries[library].path, table);
  }

  const profile::Profile& profile_;
  const AnnotatedFunction& function_;
  const analysis::Annotation& time_;
  std::size_t context_;
  const TextWriter& out_;
};

}  // namespace

void write_annotation_text(const profile::Profile& profile, const AnnotatedFunction& function, std::size_t context,
                           const TextWriter& out) {
  AnnotationText(profile, function, context, out).write();
}

void write_annotation_json(const profile::Profile& profile, const AnnotatedFunction& function, const Sink& sink) {
  JsonWriter json(sink);
  const auto times = [&](const analysis::SelfAndTotal& time) {
    json.field("self", time.self);
    json.field("total", time.total);
  };
  const auto place = [&](analysis::Place where) {
    json.field("file", profile.files[where.file]);
    json.field("line", where.line);
    json.field("source", source_text(function, where));
  };
  const auto instruction = [&](profile::LibraryId library, const symbols::ListedInstruction& each) {
    json.field("library", profile.libraries[library].name);
    json.field("address", fmt::format("{:#x}", each.address));
    json.field("text", instruction_text(each));
    json.field("file", printable(each.functions.back().file));
    json.field("line", each.functions.back().line);
    times(time_of(each, function.time.addresses.at(library)));
  };
  json.object([&] {
    json.field("version", 1);
    json.field("function", function.name);
    times(function.time);
    json.key("lines").objects(function.time.lines, [&](const auto& line) {
      place(line.first);
      times(line.second);
      json.key("inlined").objects(line.second.inlined, [&](const auto& part) {
        json.field("function", profile.functions[part.first.first].name);
        place(part.first.second);
        json.field("self", part.second);
      });
    });
    json.key("instructions").array([&] {
      for (const auto& listing : function.listings)
        for (const symbols::ListedInstruction& each : listing.second)
          json.object([&] { instruction(listing.first, each); });
    });
    json.key("warnings").values(function.warnings);
  });
  sink("\n");
}

}  // namespace skewless::report
