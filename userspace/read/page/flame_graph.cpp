#include "read/page/flame_graph.h"

#include <flame_graph_page.h>
#include <fmt/core.h>

#include <array>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <numeric>

#include "core/base/json_writer.h"
#include "read/page/flame_samples.h"
#include "read/page/flame_style.h"
#include "read/profile/account_text.h"
#include "read/profile/clock_time.h"
#include "read/profile/event_text.h"

namespace skewless::page {
namespace {

// The JSON that follows is `Description` in web/profile.ts.

void describe_side(JsonWriter& json, const profile::Profile& side) {
  std::vector<profile::AccountLine> lines = profile::describe(side.account);
  for (const std::string& notice : side.account.notices) lines.push_back({"notice", notice});
  if (side.filtered) lines.push_back({"filtered", profile::filtered_text(side)});
  for (const auto& [topic, text] : profile::heap_lines(side.heap)) lines.push_back({topic, text});
  json.field("target", side.account.capture.target);
  json.field("period", side.amount_per_period());
  double variance = 0;
  for (const profile::Tally& tally : side.tallies) variance += tally.variance;
  json.field("dispersion", side.tallies.empty() ? 1 : variance / static_cast<double>(side.total_periods()));
  json.key("account").objects(lines, [&](const profile::AccountLine& line) {
    json.field("topic", line.topic);
    json.field("text", line.text);
  });
}

void describe_function(JsonWriter& json, const profile::Function& function, const std::string& file) {
  json.field("name", function.name);
  json.key("shorter").values(shorter_names(function));
  json.field("library", function.library);
  json.field("kind", name_of(function.kind));
  json.field("file", file);
  json.field("line", function.first_line());
  json.field("place", function.place);
}

void describe_changes(JsonWriter& json, const analysis::Diff& diff) {
  json.objects(diff.changes, [&](const analysis::Change& change) {
    json.field("fn", change.function);
    json.field("before", change.before);
    json.field("after", change.after);
  });
}

void describe_samples(JsonWriter& json, const std::vector<FlameSamples::Side>& sides, const FlameSamples& samples) {
  const profile::Profile& first = sides.front().profile;
  json.field("unit", std::array{"time", "occurrences", "bytes"}.at(static_cast<std::size_t>(first.unit())));
  json.field("event", first.account.event.name);
  json.field("heapMeasure", name_of(first.heap.measure));
  json.key("sides").objects(sides, [&](const FlameSamples::Side& side) { describe_side(json, side.profile); });
  json.key("threads").objects(samples.threads(), [&](const FlameSamples::Thread& thread) {
    json.field("name", thread.name);
    json.field("tid", thread.tid);
  });
  json.key("slices").object([&] {
    json.field("start", to_seconds(first.start - first.account.capture.start));
    json.field("width", to_seconds(samples.slices().width));
    json.field("count", samples.slices().count);
    json.field("grain", samples.slices().grain);
    if (first.account.files) json.field("clock", to_seconds(profile::on_local_clock(first.account.capture.start_unix)));
  });
  if (sides.size() == 1) describe_durations(first, samples.row_of_tally(), json);
}

// The page's data is gzip in base64, so no name can be taken for markup: JSON, a NUL, then the samples.
void write_page(const std::vector<FlameSamples::Side>& sides, const Sink& sink,
                const std::function<void(JsonWriter&)>& describe) {
  const FlameSamples samples(sides);
  std::string packed;
  gzip([&](std::string_view bytes) { packed += bytes; },
       [&](const Sink& data) {
         JsonWriter json(data);
         json.object([&] {
           describe_samples(json, sides, samples);
           describe(json);
         });
         data(std::string(1, '\0'));
         samples.write(data);
       });

  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<std::string::const_iterator, 6, 8>>;
  sink(kPageBeforeProfile);
  sink(std::string(Base64(packed.cbegin()), Base64(packed.cend())));
  sink(kPageAfterProfile);
}

}  // namespace

void write_flame_graph(const profile::Profile& profile, const Sink& sink) {
  std::vector<profile::FunctionId> same(profile.functions.size());
  std::iota(same.begin(), same.end(), 0);
  const Palette palette(profile);
  write_page({{profile, same}}, sink, [&](JsonWriter& json) {
    json.key("warnings").values(profile.account.warnings);
    json.key("functions").objects(profile.functions, [&](const profile::Function& function) {
      describe_function(json, function, profile.files[function.file]);
      json.field("color", palette.color_of(function));
    });
    json.key("legend").objects(palette.legend(), [&](const LegendEntry& entry) {
      json.field("text", entry.text);
      json.field("color", entry.color);
    });
  });
}

void write_differential_flame_graph(const profile::Profile& before, const profile::Profile& after,
                                    const Verdict& verdict, const Sink& sink) {
  const analysis::Matching& matching = verdict.matching;
  const std::vector<FlameSamples::Side> sides{{before, matching.of_before}, {after, matching.of_after}};
  std::vector<std::string> warnings = verdict.warnings;
  for (const auto& [side, places] : sides) {
    for (const std::string& warning : side.account.warnings)
      warnings.push_back((&side == &before ? "before: " : "after: ") + warning);
  }

  write_page(sides, sink, [&](JsonWriter& json) {
    json.key("warnings").values(warnings);
    json.key("functions").objects(matching.functions, [&](const profile::Function& function) {
      describe_function(json, function, matching.files[function.file]);
    });
    json.key("whole").object([&] {
      json.field("isChanged", verdict.by_self.whole_changed);
      json.field("isSpreadThinly", analysis::is_spread_thinly(verdict.by_self));
    });
    json.key("changes").object([&] {
      describe_changes(json.key("self"), verdict.by_self);
      describe_changes(json.key("total"), verdict.by_total);
    });
  });
}

}  // namespace skewless::page
