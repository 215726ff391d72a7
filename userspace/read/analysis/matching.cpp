// Functions of one name, but for a compiler's numbering, are a family. A family's homes, which are source files or
// libraries, are paired first. Then the members of two paired homes are aligned, in their order in the source. Last,
// a function whose name has gone is paired with one whose name is new, if that has taken its place among the calls.
#include "read/analysis/matching.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>

#include "read/profile/namesakes.h"
#include "read/profile/trees.h"

namespace skewless::analysis {
namespace {

using profile::Function;
using profile::FunctionId;

constexpr std::size_t kBefore = 0, kAfter = 1;
// Among more candidates than this, only those whose places are equal are paired.
constexpr std::size_t kMostPairs = 4'000'000;

// An unnamed function goes by its offset, which means something only within one build of its file.
std::vector<bool> unnamed_in_another_build(const profile::Profile& profile, const profile::Profile& other) {
  std::set<std::string_view> builds;
  for (const profile::Library& library : other.libraries) builds.insert(library.build_id);
  std::vector<bool> found(profile.functions.size());
  for (const profile::Location& location : profile.locations) {
    if (location.status != recording::SymbolStatus::no_symbol &&
        location.status != recording::SymbolStatus::file_missing)
      continue;
    const std::string& build = profile.libraries[location.library].build_id;
    if (build.empty() || !builds.contains(build)) found[location.lines.front().function] = true;
  }
  return found;
}

// Takes out what follows each `mark` and consists of `digits`, and gives the last such text.
std::string take_numbers(std::string& name, std::string_view mark, const char* digits, bool with_mark) {
  std::string last;
  for (std::size_t at = name.find(mark); at != std::string::npos; at = name.find(mark, at + 1)) {
    const std::size_t start = at + mark.size();
    const std::size_t end = std::min(name.find_first_not_of(digits, start), name.size());
    if (end == start) continue;
    last = name.substr(start, end - start);
    name.erase(with_mark ? at : start, end - (with_mark ? at : start));
  }
  return last;
}

// A JVM numbers the classes that it generates as it comes to need them, and a perf map adds their addresses.
std::string without_run_numbers(std::string name) {
  for (const std::string_view mark : {"/0x", ".0x"}) take_numbers(name, mark, "0123456789abcdef", true);
  for (const std::string_view mark : {"$$Lambda$", "$Proxy", "MethodAccessor", "ConstructorAccessor"})
    take_numbers(name, mark, "0123456789", false);
  if (const std::size_t at = name.find("$$Lambda$."); at != std::string::npos) name.erase(at + 8, 1);
  return name;
}

// Compilers number closures in their order in the source: "lambda$main$0", "main.func1", "{lambda()#1}", "$_0".
std::uint32_t take_closure_number(std::string& name) {
  std::uint32_t number = 0;
  for (const std::string_view mark : {"$", "$_", "#", ".func"}) {
    const std::string digits = take_numbers(name, mark, "0123456789", false);
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
  }
  return number;
}

struct Member {
  std::vector<FunctionId> functions;  // those of its profile that count as this one
  std::uint64_t periods = 0;
  std::set<std::size_t> traits;  // hashes of its callers, its callees, and its lines counted from its first
};
using Position = std::pair<std::int64_t, std::string>;  // the line or else the closure's number, and the name
using Members = std::map<Position, Member>;

struct Home {
  std::string library;  // empty for a script
  std::string file;     // empty for a native function that is known by its library alone
  bool operator<(const Home& other) const { return std::tie(library, file) < std::tie(other.library, other.file); }
};
using Family = std::array<std::map<Home, Members>, 2>;

// Longer for paths that end alike, and then for names that begin alike, as "libssl.so.1" and "libssl.so.3" do.
std::array<std::ptrdiff_t, 3> likeness(const Home& a, const Home& b) {
  const auto common_end = std::mismatch(a.file.rbegin(), a.file.rend(), b.file.rbegin(), b.file.rend()).first;
  return {a.library == b.library ? 1 : 0, common_end - a.file.rbegin(),
          std::ranges::mismatch(a.library, b.library).in1 - a.library.begin()};
}

double overlap(const std::set<std::size_t>& a, const std::set<std::size_t>& b) {
  const auto shared = static_cast<double>(std::ranges::count_if(a, [&](std::size_t each) { return b.contains(each); }));
  return shared / std::max(static_cast<double>(a.size() + b.size()) - shared, 1.0);
}

class Matcher {
 public:
  Matcher(const profile::Profile& before, const profile::Profile& after) : profiles_{&before, &after} {
    for (const std::size_t side : {kBefore, kAfter}) read_names(side);
    for (const std::size_t side : {kBefore, kAfter}) gather(side);
    for (auto& [key, family] : families_) pair_homes(family);
    for (const HomePair& homes : paired_homes_) vote(homes);
    for (const HomePair& homes : paired_homes_) align(homes);
    pair_renamed();
  }

  Matching result() const {
    Matching matching;
    for (const std::size_t side : {kAfter, kBefore}) {
      const profile::FileId first_file = profile::next_id(matching.files);
      matching.files.insert(matching.files.end(), profiles_[side]->files.begin(), profiles_[side]->files.end());
      std::vector<FunctionId>& indexes = side == kAfter ? matching.of_after : matching.of_before;
      std::map<const Member*, FunctionId> known;
      for (FunctionId id = 0; id < functions_[side].size(); ++id) {
        const Member* member = member_of_[side][id];
        if (const auto partner = partners_.find(member); partner != partners_.end()) {
          indexes.push_back(matching.of_after[partner->second->functions.front()]);
          if (renamed_.contains(member)) matching.earlier_names[indexes.back()] = functions_[side][id].name;
          continue;
        }
        const auto [found, is_new] = known.try_emplace(member, profile::next_id(matching.functions));
        if (is_new) matching.functions.emplace_back(functions_[side][id]).file += first_file;
        indexes.push_back(found->second);
      }
    }
    profile::place_namesakes(matching.functions, matching.files);
    return matching;
  }

 private:
  struct HomePair {
    const Members* before;
    const Members* after;
    const std::string* file;  // the later one

    bool is_small() const { return before->size() * after->size() <= kMostPairs; }
  };

  void read_names(std::size_t side) {
    const profile::Profile& profile = *profiles_[side];
    const std::vector<bool> unnamed = unnamed_in_another_build(profile, *profiles_[1 - side]);
    files_[side].insert(profile.files.begin(), profile.files.end());
    for (Function function : profile.functions) {
      if (unnamed[functions_[side].size()])
        function = {fmt::format("[unnamed in {}]", function.library), function.library, function.kind};
      if (function.is_script()) function.name = without_run_numbers(std::move(function.name));
      (function.has_place() ? with_place_ : without_place_)[side].insert(function.name);
      functions_[side].push_back(std::move(function));
    }
  }

  void gather(std::size_t side) {
    const profile::Profile& profile = *profiles_[side];
    std::vector<std::size_t> family_hashes;
    for (Function& function : functions_[side]) {
      // Only one of the two builds may have had debug information.
      if (without_place_[1 - side].contains(function.name) && !with_place_[1 - side].contains(function.name))
        function.local_line = 0;
      std::string stem = function.name;
      const std::uint32_t number = take_closure_number(stem);
      family_hashes.push_back(std::hash<std::string>{}(stem));
      const Home home{function.is_script() ? "" : function.library,
                      function.has_place() ? profile.files[function.file] : ""};
      const Position position{function.first_line() != 0 ? function.first_line() : number, function.name};
      Member& member = families_[{std::move(stem), function.kind}][side][home][position];
      member.functions.push_back(profile::next_id(member_of_[side]));
      member_of_[side].push_back(&member);
    }
    add_evidence(side, family_hashes);
  }

  void add_evidence(std::size_t side, const std::vector<std::size_t>& family_hashes) {
    const profile::Profile& profile = *profiles_[side];
    const std::vector<Member*>& members = member_of_[side];
    const auto add_call = [&](FunctionId caller, FunctionId callee) {
      members[callee]->traits.insert(~family_hashes[caller]);
      members[caller]->traits.insert(family_hashes[callee]);
    };
    profile::TreeSums sums;
    for (const profile::Tally& tally : profile.tallies) sums.add(tally.stack, tally.periods);
    std::vector<std::uint64_t> through(profile.locations.size());
    profile::PairMap<bool> calls;  // from one location to another
    std::move(sums).visit(profile.stacks, [&](profile::StackId id, std::uint64_t, std::uint64_t total) {
      if (id == 0) return;
      const auto [caller, location] = profile.stacks[id];
      through[location] += total;
      if (caller == 0) return;
      if (const std::pair call{profile.stacks[caller].location, location}; !calls.contains(call))
        calls.try_emplace(call);
    });
    for (const auto& [call, unused] : calls)
      add_call(profile.locations[call.first].lines.back().function,
               profile.locations[call.second].lines.front().function);
    for (profile::LocationId id = 0; id < through.size(); ++id) {
      const std::vector<profile::SourceLine>& lines = profile.locations[id].lines;
      for (std::size_t i = 0; i < lines.size() && through[id] > 0; ++i) {
        members[lines[i].function]->periods += through[id];
        if (i > 0) add_call(lines[i - 1].function, lines[i].function);
      }
    }
    for (const profile::Location& location : profile.locations)
      for (const profile::SourceLine& line : location.lines)
        if (const std::uint32_t first = profile.functions[line.function].first_line(); first != 0 && line.line >= first)
          members[line.function]->traits.insert(line.line - first);
  }

  // A script that the other profile has too was not renamed. Native code may move to another file or library.
  bool may_have_moved(const Home& home, std::size_t side) const {
    return !home.library.empty() || home.file.empty() || !files_[1 - side].contains(home.file);
  }

  void pair_homes(const Family& family) {
    std::array<std::vector<const Home*>, 2> left;
    for (const std::size_t side : {kBefore, kAfter})
      for (const auto& [home, members] : family[side])
        if (const auto same = family[1 - side].find(home); same == family[1 - side].end()) {
          if (may_have_moved(home, side)) left[side].push_back(&home);
        } else if (side == kAfter) {
          paired_homes_.push_back({&same->second, &members, &home.file});
        }
    if (left[kBefore].size() * left[kAfter].size() > kMostPairs) return;

    std::multimap<std::array<std::ptrdiff_t, 3>, std::pair<const Home*, const Home*>, std::greater<>> candidates;
    for (const Home* before : left[kBefore])
      for (const Home* after : left[kAfter]) candidates.emplace(likeness(*before, *after), std::pair(before, after));
    std::set<const Home*> taken;
    for (const auto& [score, homes] : candidates) {
      const auto [before, after] = homes;
      if (taken.contains(before) || taken.contains(after)) continue;
      taken.insert({before, after});
      paired_homes_.push_back({&family[kBefore].at(*before), &family[kAfter].at(*after), &after->file});
    }
  }

  // An edit moves many functions of a file by the same number of lines. Not to have moved wins a tie.
  void vote(const HomePair& homes) {
    std::map<std::int64_t, double>& votes = votes_[*homes.file];
    votes.try_emplace(0, 0.5);
    if (!homes.is_small()) return;
    for (const auto& [from, before] : *homes.before)
      for (const auto& [to, after] : *homes.after) ++votes[to.first - from.first];
  }

  // How well it speaks for two members to be one function. A rare function is often missing from a profile by chance,
  // and a busy one is not, so to pair two busy ones counts for more.
  static double merit(const Members::value_type& before, const Members::value_type& after, double share_of_votes) {
    constexpr double kBusyPeriods = 20;
    const auto fewer = static_cast<double>(std::min(before.second.periods, after.second.periods));
    return std::clamp(fewer, 1.0, kBusyPeriods) *
           (2 + share_of_votes + 2 * overlap(before.second.traits, after.second.traits));
  }

  // The pairs that keep their order and have the most merit in all.
  void align(const HomePair& homes) {
    if (homes.before->size() == 1 && homes.after->size() == 1) {
      partners_[&homes.before->begin()->second] = &homes.after->begin()->second;
      return;
    }
    if (!homes.is_small()) {
      for (const auto& [position, member] : *homes.before)
        if (const auto same = homes.after->find(position); same != homes.after->end())
          partners_[&member] = &same->second;
      return;
    }
    const std::map<std::int64_t, double>& votes = votes_.at(*homes.file);
    const double most_votes = std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->second;
    std::vector<std::vector<double>> best{std::vector<double>(homes.after->size() + 1)};
    for (const auto& before : *homes.before) {
      std::vector<double> row{0};
      for (const auto& after : *homes.after) {
        const double share = votes.at(after.first.first - before.first.first) / most_votes;
        const std::size_t at = row.size();
        row.push_back(std::max({row.back(), best.back()[at], best.back()[at - 1] + merit(before, after, share)}));
      }
      best.push_back(std::move(row));
    }
    auto before = homes.before->rbegin();
    auto after = homes.after->rbegin();
    for (std::size_t i = homes.before->size(), j = homes.after->size(); i > 0 && j > 0;) {
      const bool skips_before = best[i][j] == best[i - 1][j];
      const bool skips_after = !skips_before && best[i][j] == best[i][j - 1];
      if (!skips_before && !skips_after) partners_[&before->second] = &after->second;
      if (!skips_after) ++before, --i;
      if (!skips_before) ++after, --j;
    }
  }

  // The busy members of the families that only this side has.
  std::vector<const Member*> without_namesake(std::size_t side) const {
    constexpr std::uint64_t kFewestPeriods = 10;
    std::vector<const Member*> found;
    for (const auto& [key, family] : families_) {
      if (!family[1 - side].empty() || key.second == profile::CodeKind::kernel) continue;
      for (const auto& [home, members] : family[side])
        for (const auto& [position, member] : members)
          if (member.periods >= kFewestPeriods && !functions_[side][member.functions.front()].is_label())
            found.push_back(&member);
    }
    return found;
  }

  // One build has no two names for a function, and one that is renamed stays among its neighbours.
  bool may_be_one_piece_of_code(const Function& was, const Function& is) const {
    if (was.is_script()) {
      constexpr std::int64_t kFarthest = 2;
      const auto votes = votes_.find(profiles_[kAfter]->files[is.file]);
      const std::int64_t moved = std::int64_t{is.line} - was.line;
      return votes == votes_.end() || std::ranges::any_of(votes->second, [&](const auto& vote) {
               return std::abs(vote.first - moved) <= kFarthest;
             });
    }
    const auto builds = [&](std::size_t side, const std::string& name) {
      std::set<std::string_view> ids;
      for (const profile::Library& library : profiles_[side]->libraries)
        if (library.name == name) ids.insert(library.build_id);
      return ids;
    };
    const std::set<std::string_view> earlier = builds(kBefore, was.library);
    return earlier.empty() || earlier.contains("") || earlier != builds(kAfter, is.library);
  }

  double amount_of(std::size_t side, std::uint64_t periods) const {
    return static_cast<double>(periods) * profiles_[side]->amount_per_period();
  }

  bool may_be_renamed(const Member& before, const Member& after, double whole_ratio) const {
    const Function& was = functions_[kBefore][before.functions.front()];
    const Function& is = functions_[kAfter][after.functions.front()];
    const auto has_library = [&](std::size_t side, const std::string& name) {
      return std::ranges::count(profiles_[side]->libraries, name, &profile::Library::name) != 0;
    };
    const double ratio = amount_of(kAfter, after.periods) / amount_of(kBefore, before.periods);
    // One caller in common is weak evidence, so the times must then agree closely.
    const double widest = before.traits.size() > 1 ? 2 : 1.25;
    // A slower or faster machine changes it by as much as the whole.
    return was.kind == is.kind && ratio > std::min(1.0, whole_ratio) / widest &&
           ratio < std::max(1.0, whole_ratio) * widest &&
           (was.library == is.library || (!has_library(kAfter, was.library) && !has_library(kBefore, is.library)));
  }

  void pair_renamed() {
    constexpr double kLeastOverlap = 0.5;
    const std::vector<const Member*> gone = without_namesake(kBefore);
    const std::vector<const Member*> added = without_namesake(kAfter);
    if (gone.size() * added.size() > kMostPairs) return;
    const double whole_ratio =
        amount_of(kAfter, profiles_[kAfter]->total_periods()) / amount_of(kBefore, profiles_[kBefore]->total_periods());
    // Of those that are equally alike, the nearest in time come first.
    std::multimap<std::pair<double, double>, std::pair<const Member*, const Member*>> candidates;
    for (const Member* before : gone) {
      for (const Member* after : added) {
        if (!may_be_renamed(*before, *after, whole_ratio)) continue;
        const double distance =
            std::abs(std::log(static_cast<double>(after->periods) / static_cast<double>(before->periods)));
        if (const double shared = overlap(before->traits, after->traits);
            shared >= kLeastOverlap && may_be_one_piece_of_code(functions_[kBefore][before->functions.front()],
                                                                functions_[kAfter][after->functions.front()]))
          candidates.emplace(std::pair(-shared, distance), std::pair(before, after));
      }
    }
    for (const auto& [rank, members] : candidates) {
      const auto [before, after] = members;
      if (renamed_.contains(before) || renamed_.contains(after)) continue;
      renamed_.insert({before, after});
      partners_[before] = after;
    }
  }

  std::array<const profile::Profile*, 2> profiles_;
  std::array<std::vector<Function>, 2> functions_;  // the profiles' own, under the names by which they are compared
  std::array<std::set<std::string_view>, 2> files_;
  std::array<std::set<std::string>, 2> with_place_, without_place_;  // names
  std::map<std::pair<std::string, profile::CodeKind>, Family> families_;
  std::array<std::vector<Member*>, 2> member_of_;  // by FunctionId
  std::vector<HomePair> paired_homes_;
  std::map<std::string_view, std::map<std::int64_t, double>> votes_;  // by file, and by the distance moved
  std::map<const Member*, const Member*> partners_;                   // of the earlier profile's members
  std::set<const Member*> renamed_;
};

}  // namespace

Matching match_functions(const profile::Profile& before, const profile::Profile& after) {
  return Matcher(before, after).result();
}

}  // namespace skewless::analysis
