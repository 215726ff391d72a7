#include "export/flame_graph.h"

#include <flame_graph_page.h>

#include <algorithm>
#include <array>

#include "analysis/call_tree.h"
#include "analysis/diff.h"
#include "export/json_writer.h"
#include "profile/account_text.h"

namespace skewless::exporting {
namespace {

// What page/flame_graph.js reads. A side is a profile: there is one, or two to compare.
class FlameData {
 public:
  // `functions` has, for each of the profile's, its index among the page's.
  void add_side(const profile::Profile& profile, const std::vector<profile::FunctionId>& functions, bool with_tids) {
    const analysis::CallTree tree(profile);
    const std::size_t base = callers_.size() - 1;
    for (std::size_t id = 1; id < tree.calls().size(); ++id) {
      const analysis::Call& call = tree.calls()[id];
      callers_.push_back(call.caller == 0 ? 0 : base + call.caller);
      callees_.push_back(functions[call.function]);
    }
    for (const profile::Tally& tally : profile.tallies) {
      const profile::Thread& thread = profile.threads[tally.thread];
      const std::string label = with_tids ? fmt::format("{} ({})", thread.name, thread.tid) : thread.name;
      const auto [found, is_new] = thread_ids_.try_emplace(label, threads_.size());
      if (is_new) threads_.push_back(label);
      rows_[{sides_.size(), found->second, base + tree.call_of(tally.stack)}] += tally.periods;
    }
    sides_.push_back(&profile);
  }

  void write(const std::string& title, const std::vector<profile::Function>& functions, const Sink& sink) const {
    sink(kPageBeforeProfile);
    // With no "<" in it, no name can end the script element or open a comment there.
    JsonWriter json([&](std::string_view bytes) {
      std::string safe;
      for (const char byte : bytes) byte == '<' ? void(safe += "\\u003c") : safe.push_back(byte);
      sink(safe);
    });
    const auto list = [&](const char* key, const auto& values) {
      json.key(key).array([&] {
        for (const auto& value : values) json.value(value);
      });
    };
    json.object([&] {
      json.field("title", title);
      json.key("sides").objects(sides_, [&](const profile::Profile* side) { account(json, *side); });
      json.key("functions").objects(functions, [&](const profile::Function& function) {
        json.field("name", function.name);
        json.field("library", function.library);
        json.field("kind", name_of(function.kind));
      });
      list("threads", threads_);
      list("callers", callers_);
      list("callees", callees_);
      json.key("rows").array([&] {
        for (const auto& [key, periods] : rows_) json.row(key[0], key[1], key[2], periods);
      });
    });
    sink(kPageAfterProfile);
  }

 private:
  static void account(JsonWriter& json, const profile::Profile& side) {
    std::vector<profile::AccountLine> lines = profile::describe(side.account);
    for (const std::string& notice : side.account.notices) lines.push_back({"notice", notice});
    for (const std::string& warning : side.account.warnings) lines.push_back({"warning", warning});
    if (side.filtered) lines.push_back({"narrowed", fmt::format("to {} samples", side.total_periods())});
    json.field("target", side.account.capture.target);
    json.field("period_seconds", to_seconds(side.period()));
    json.key("account").objects(lines, [&](const profile::AccountLine& line) {
      json.field("topic", line.topic);
      json.field("text", line.text);
    });
  }

  std::vector<const profile::Profile*> sides_;
  std::vector<std::size_t> callers_{0};  // by call; the first is the root
  std::vector<profile::FunctionId> callees_{0};
  std::vector<std::string> threads_;
  std::map<std::string, std::size_t> thread_ids_;
  std::map<std::array<std::size_t, 3>, std::uint64_t> rows_;  // periods by side, thread and call
};

}  // namespace

void write_flame_graph(const profile::Profile& profile, const Sink& sink) {
  constexpr std::size_t kLongestThreadList = 100;
  std::vector<profile::FunctionId> same(profile.functions.size());
  for (profile::FunctionId id = 0; id < same.size(); ++id) same[id] = id;
  FlameData data;
  data.add_side(profile, same, profile.threads.size() <= kLongestThreadList);
  data.write(profile.account.capture.target, profile.functions, sink);
}

void write_differential_flame_graph(const profile::Profile& before, const profile::Profile& after, const Sink& sink) {
  const analysis::Matching matching = analysis::match_functions(before, after);
  FlameData data;
  data.add_side(before, matching.of_before, false);
  data.add_side(after, matching.of_after, false);
  data.write("What changed", matching.functions, sink);
}

}  // namespace skewless::exporting
