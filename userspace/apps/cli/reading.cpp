#include "apps/cli/reading.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "apps/cli/messages.h"
#include "core/base/files.h"
#include "core/base/output_file.h"
#include "core/base/text.h"
#include "read/formats/redaction.h"
#include "read/profile/intervals.h"

namespace skewless::cli {
namespace reading {
namespace {

struct LacksNames : std::exception {};

profile::TimeSpan range_of(const ReadOptions& options, profile::TimeSpan recorded) {
  profile::TimeSpan range;
  if (options.from) range.from = options.from->to_unix(recorded);
  if (options.to) range.until = options.to->to_unix(recorded, options.from ? std::optional(range.from) : std::nullopt);
  const bool ends_at_start =
      options.to && options.to->kind == profile::Moment::Kind::after_start && options.to->time == 0;
  if (range.until <= range.from || ends_at_start) fail_usage("--to must be later than --from.");
  return range;
}

bool has_label(const profile::Origin& origin, const std::string& key, const std::string& value) {
  return std::ranges::any_of(origin.labels,
                             [&](const recording::Label& label) { return label.key == key && label.value == value; });
}

// Of several values for one key, any will do.
bool is_wanted(const profile::Origin& origin, const ReadOptions& options) {
  if (!options.hosts.empty() && std::ranges::count(options.hosts, origin.host) == 0) return false;
  return std::ranges::all_of(options.labels, [&](const recording::Label& wanted) {
    return std::ranges::any_of(options.labels, [&](const recording::Label& each) {
      return each.key == wanted.key && has_label(origin, each.key, each.value);
    });
  });
}

bool follows_blocks(const profile::Listing& listing, const ReadOptions& options) {
  const std::string& event = options.event.empty() ? listing.first_event : options.event;
  // Rates are of allocations alone.
  const bool needs_frees = !options.leaves_out_gaps && options.heap_measure != profile::HeapMeasure::managed;
  return listing.carries_heap && needs_frees && (options.heap_measure || event == recording::kHeapEvent);
}

profile::Profile load_recording(int fd, const std::string& path, const ReadOptions& options, bool may_symbolize) {
  const auto find_names = [&] {
    if (!may_symbolize) throw LacksNames{};
    return symbols::find_names(fd, path, options.resymbolize, options.symbolize);
  };
  profile::LoadOptions loading = static_cast<const profile::LoadOptions&>(options);
  if (options.resymbolize == symbols::Resymbolize::none && !options.redact) {
    loading.find_missing_names = find_names;
    return profile::load(fd, path, loading);
  }
  if (!options.redact) return profile::load(fd, path, loading, find_names());
  OutputFile redacted = OutputFile::in_memory();
  const std::string damage =
      formats::write_redacted(fd, path, find_names(), [&](std::string_view bytes) { redacted.write(bytes); });
  if (!damage.empty()) say("warning: " + damage);
  return profile::load(redacted.fd(), "the recording", loading);
}

}  // namespace
}  // namespace reading

Reading::Reading(InputFiles& files, ReadOptions asked) : options(std::move(asked)), files_(files) {
  files.survey(options);
  range_ = reading::range_of(options, files.span());
  counts = files.counts;
  failures = files.failures;
  // A key that no recording has can only be that of pprof labels.
  std::erase_if(options.labels, [&](const recording::Label& label) {
    const bool of_samples = std::ranges::none_of(files.all, [&](const InputFile& file) {
      return std::ranges::count(file.listing->origin.labels, label.key, &recording::Label::key) != 0;
    });
    if (of_samples) options.filters.sample_labels.push_back(label);
    return of_samples;
  });
  choose();
  if (options.leaves_out_gaps) leave_out_gaps();
  if (chosen.empty()) fail_outside();
  if (chosen.size() == 1) return;
  if (options.filters.slowest)
    fail_usage("--slowest ranks within one recording, and there are {}. Name one, or choose it with --from and --to.",
               chosen.size());

  // Every recording must give the same event, whatever its own default is.
  if (options.event.empty())
    options.event = options.heap_measure ? recording::kHeapEvent : chosen.front().file->listing->first_event;
  // Looking for better names would cost each of them more than reading it.
  if (options.symbolize.symbol_directories.empty())
    options.resymbolize =
        options.symbolize.source_directories.empty() ? symbols::Resymbolize::none : symbols::Resymbolize::scripts;
}

void Reading::choose() {
  std::set<std::string> origins;
  std::map<std::string_view, std::size_t> last_of_series;  // among the chosen
  bool has_origin = false;
  for (InputFile& file : files_.all) {
    const profile::Listing& listing = *file.listing;
    const bool is_wanted = reading::is_wanted(listing.origin, options);
    has_origin |= is_wanted;
    if (!has_origin && !options.hosts.empty()) origins.insert("the host " + listing.origin.host);
    for (const recording::Label& label : listing.origin.labels)
      if (!has_origin && !options.labels.empty()) origins.insert(label.key + "=" + label.value);
    const bool in_range = listing.start < range_.until && (listing.end > range_.from || !listing.finished);
    if (is_wanted) wanted_.push_back(&file);
    // Later recordings tell which blocks of the range are freed.
    const auto last = last_of_series.find(listing.series);
    const bool tells_of_blocks = last != last_of_series.end() && reading::follows_blocks(listing, options);
    if (!is_wanted || (!in_range && !tells_of_blocks && !files_.is_one_file)) {
      ++counts.left_out;
    } else if (const std::optional<Nanos> from = coverage_.new_from(listing)) {
      if (last != last_of_series.end()) chosen[last->second].is_followed = true;
      last_of_series[listing.series] = chosen.size();
      chosen.push_back({&file, *from});
    }
  }
  if (!has_origin)
    fail_usage("no recording in {} passes --host and --label. There {}.", files_.name,
               origins.empty() ? "are no labels" : fmt::format("is {:.400}", fmt::to_string(fmt::join(origins, ", "))));
}

void Reading::leave_out_gaps() {
  profile::Spans gaps;
  std::map<std::string_view, Nanos> recorded_until;  // by host
  for (const InputFile* file : wanted_) {
    const profile::Listing& listing = *file->listing;
    Nanos& until = recorded_until.try_emplace(listing.origin.host, listing.start).first->second;
    if (listing.start - until > profile::kSeam) gaps.add({until, listing.start});
    until = std::max(until, listing.end);
  }
  if (recorded_until.size() == 1) return;
  gaps.settle();
  std::vector<Chosen> pieces;
  for (Chosen each : chosen) {
    const profile::TimeSpan own = range_.within({each.from, each.file->listing->end});
    for (const profile::RankedSpan& gap : gaps.overlapping(own)) {
      if (gap.from > own.from) pieces.push_back({each.file, each.from, gap.from});
      each.from = gap.until;
    }
    if (each.from < own.until) pieces.push_back(each);
  }
  std::ranges::stable_sort(pieces, {}, &Chosen::from);
  chosen = std::move(pieces);
}

// An interval is recorded as it ends, which may be several files after its beginning.
void Reading::read_crossing_intervals() {
  std::map<std::string_view, std::vector<Chosen*>> series;
  for (Chosen& each : chosen) series[each.file->listing->series].push_back(&each);
  for (const InputFile* file : wanted_) {
    const profile::Listing& listing = *file->listing;
    const std::vector<Chosen*>& earlier = series[listing.series];
    if (!listing.is_window || earlier.empty() || listing.start <= earlier.front()->file->listing->start) continue;
    const auto starts = [](const Chosen* each) { return each->file->listing->start; };
    const Nanos covered = std::ranges::lower_bound(earlier, listing.start, {}, starts)[-1]->file->listing->end;
    try {
      for (const profile::CrossingInterval& interval : profile::read_crossing_intervals(
               file->open().get(), listing.path, options.filters.marker, listing.to_own(covered))) {
        const auto ends = [](const Chosen* each) { return each->file->listing->end; };
        for (auto each = std::ranges::upper_bound(earlier, listing.to_unix(interval.span.from), {}, ends);
             each != earlier.end() && (*each)->file->listing->start < listing.start; ++each)
          (*each)->crossing.push_back(interval);
      }
    } catch (const InputFile::Removed&) {  // both are counted as it is read
    } catch (const Error&) {
    }
  }
}

void Reading::fail_outside() const {
  profile::TimeSpan recorded{wanted_.front()->listing->start, 0};
  for (const InputFile* file : wanted_) recorded.until = std::max(recorded.until, file->listing->end);
  fail_usage("nothing in {}{} was recorded {}. Its recordings go from {}.", files_.name,
             wanted_.size() < files_.all.size() ? " that passes --host and --label" : "",
             !options.to     ? "after " + profile::clock_text(range_.from)
             : !options.from ? "before " + profile::clock_text(range_.until)
                             : "from " + profile::clock_span_text(range_.from, range_.until),
             profile::clock_span_text(recorded.from, recorded.until));
}

profile::TimeSpan Reading::span() const {
  Nanos until = chosen.front().from;
  for (const Chosen& each : chosen) until = std::max(until, each.file->listing->end);
  const Nanos from = std::max(chosen.front().from, range_.from);
  return {from, std::max(from, std::min(until, range_.until))};
}

profile::Profile Reading::load(const Chosen& each, bool may_symbolize) const {
  const profile::Listing& listing = *each.file->listing;
  ReadOptions own = options;
  if (each.file->is_converted) own.event.clear();  // the conversion has chosen
  const auto offset = [&](Nanos time) {
    return std::max(time - listing.start, listing.carries_heap ? -listing.start : 0);
  };
  own.filters.repeated = each.from - listing.start;
  if (options.from) own.filters.from = offset(range_.from);
  if (const Nanos until = std::min(range_.until, each.until); until != profile::TimeSpan().until)
    own.filters.to = offset(until);
  own.is_followed = each.is_followed;
  own.crossing = each.crossing;
  profile::Profile profile = reading::load_recording(each.file->open().get(), listing.path, own, may_symbolize);
  if (chosen.size() == 1 && profile.intervals) profile.intervals->check_filters(listing.path);
  profile.filtered = options.drops_samples();
  return profile;
}

void Reading::read(const std::function<void(profile::Profile&, const std::string&)>& visit) {
  constexpr unsigned kMostThreads = 8;
  // The symbolizer forks, which is safe only while no other thread is at work.
  const bool is_serial = chosen.size() == 1 || options.resymbolize != symbols::Resymbolize::none || options.redact;
  const std::size_t ahead = is_serial ? 0 : std::min(std::thread::hardware_concurrency(), kMostThreads);
  std::deque<std::future<profile::Profile>> loading;
  const auto load_next = [&](const Chosen& each) {
    try {
      if (!is_serial) return loading.front().get();
    } catch (const reading::LacksNames&) {
      for (auto other = loading.begin() + 1; other != loading.end(); ++other) other->wait();
    }
    return load(each, true);
  };

  if (!options.filters.marker.empty() && !options.filters.slowest) read_crossing_intervals();
  std::string event;
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    const profile::Listing& listing = *chosen[index].file->listing;
    const std::string name = options.redact ? "a recording" : printable(listing.path);
    show_status(chosen.size() == 1 ? "reading " + listing.path
                                   : fmt::format("reading recording {} of {}", index + 1, chosen.size()));
    if (!loading.empty()) loading.pop_front();
    while (!is_serial && loading.size() <= ahead && index + loading.size() < chosen.size())
      loading.push_back(std::async(&Reading::load, this, chosen[index + loading.size()], false));
    std::optional<profile::Profile> part;
    try {
      part = load_next(chosen[index]);
      if (!event.empty() && part->account.event.name != event)
        fail("{} is of {}, and the others are of {}.", name, part->account.event.name, event);
    } catch (const InputFile::Removed&) {
      ++counts.removed;
      continue;
    } catch (const Error& error) {
      if (chosen.size() == 1) throw;
      ++counts.unreadable;
      failures.emplace_back(error.what());
      continue;
    }
    const profile::Account& account = part->account;
    if (!files_.is_one_file && account.to_unix(account.end) <= range_.from) {
      ++counts.left_out;
      continue;
    }
    event = account.event.name;
    ++counts.read;
    if (!account.finished || part->source.intact_bytes < file_size(part->source.file.get())) ++counts.damaged;
    coverage_.add(listing, {account.to_unix(part->start), account.to_unix(part->end)});
    visit(*part, name);
  }
  show_status("");
  if (counts.read == 0 && counts.left_out > 0 && failures.empty() && counts.removed == 0) fail_outside();
  if (counts.read == 0) files_.fail_unreadable(failures);
  finish();
}

void Reading::finish() {
  constexpr std::size_t kMostFailures = 5;
  // Their messages have paths.
  const std::size_t listed = options.redact ? 0 : std::min(failures.size(), kMostFailures);
  for (std::size_t i = 0; i < listed; ++i) warnings.push_back("left out: " + printable(failures[i]));
  if (failures.size() > listed)
    warnings.push_back(fmt::format("in all, {} files cannot be read and are left out.", failures.size()));
  if (counts.removed > 0)
    warnings.push_back(fmt::format("{} of the files were removed before they could be read.", counts.removed));
  coverage_.finish();
}

}  // namespace skewless::cli
