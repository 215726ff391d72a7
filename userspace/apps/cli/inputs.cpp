#include "apps/cli/inputs.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <deque>
#include <filesystem>
#include <future>
#include <thread>

#include "apps/cli/messages.h"
#include "core/base/files.h"
#include "core/base/output_file.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/base/user.h"
#include "read/formats/redaction.h"
#include "read/page/time_slices.h"
#include "read/profile/intervals.h"

namespace skewless::cli {
namespace inputs {
namespace {

struct Removed : std::exception {};
struct LacksNames : std::exception {};

Fd open_listed(const std::string& path, const Fd& held) {
  if (held) return Fd(check(fcntl(held.get(), F_DUPFD_CLOEXEC, 0), "open " + path));
  if (Fd file = open_regular(path)) return file;
  if (errno == ENOENT) throw Removed{};
  return profile::open_recording(path);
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

bool is_same_run(const profile::Listing& earlier, const profile::Listing& later) {
  // Less than the time from one launch's end to the next one's start.
  constexpr Nanos kSeam = 5 * kMillisecond;
  return earlier.is_window && later.is_window && earlier.of_command == later.of_command &&
         (!later.of_command || earlier.series == later.series || std::abs(later.start - earlier.end) < kSeam);
}

bool is_empty(const profile::Profile& profile) {
  return profile.tallies.empty() && (profile.unit() != profile::Unit::bytes || profile.heap.tallies.empty());
}

}  // namespace
}  // namespace inputs

// One pass over the files that pass the filters.
struct Inputs::Reading {
  ReadOptions options;
  profile::TimeSpan range;
  profile::FileCounts counts;
  std::vector<std::string> failures;
  std::vector<std::string> warnings;
  profile::Coverage coverage{counts, warnings};
  std::vector<Chosen> chosen;

  profile::Profile load(const Chosen& each, bool may_symbolize) const {
    const profile::Listing& listing = *each.file->listing;
    ReadOptions own = options;
    if (each.file->is_converted) own.event.clear();  // the conversion has chosen
    if (each.from > listing.start || options.from) {
      const Nanos from = (each.from > listing.start ? std::max(each.from, range.from) : range.from) - listing.start;
      own.filters.from = listing.carries_heap ? from : std::max<Nanos>(from, 0);
    }
    // What an overlap takes off is no range of the user's, which would make `live` the default.
    if (own.filters.from && !options.from && !options.to && !options.heap_measure)
      own.heap_measure = profile::HeapMeasure::allocated;
    if (options.to) own.filters.to = std::max<Nanos>(range.until - listing.start, 0);
    profile::Profile profile = inputs::load_recording(inputs::open_listed(listing.path, each.file->held).get(),
                                                      listing.path, own, may_symbolize);
    if (chosen.size() == 1 && profile.intervals) profile.intervals->check_filters(listing.path);
    profile.filtered = options.drops_samples();
    return profile;
  }

  void finish() {
    constexpr std::size_t kMostFailures = 5;
    // Their messages have paths.
    const std::size_t listed = options.redact ? 0 : std::min(failures.size(), kMostFailures);
    for (std::size_t i = 0; i < listed; ++i) warnings.push_back("left out: " + printable(failures[i]));
    if (failures.size() > listed)
      warnings.push_back(fmt::format("in all, {} files cannot be read and are left out.", failures.size()));
    if (counts.removed > 0)
      warnings.push_back(fmt::format("{} of the files were removed before they could be read.", counts.removed));
    coverage.finish();
  }
};

Inputs::Inputs(const std::vector<std::string>& paths)
    : name_(paths.size() == 1 ? paths.front() : fmt::format("{} and {} more", paths.front(), paths.size() - 1)) {
  for (const std::string& path : paths) {
    if (std::error_code error; std::filesystem::is_directory(path, error)) {
      add_folder(path);
      continue;
    }
    Fd file = profile::open_recording(path);
    is_one_file_ = paths.size() == 1;
    files_.push_back({path, is_one_file_ ? std::move(file) : Fd()});
  }
  if (files_.empty() && !failures_.empty()) throw Error(failures_.front());
  if (files_.empty()) fail_usage("there is no .skl recording in {}. 'skewless record --every' fills a folder.", name_);
  if (!invoking_user() || is_one_file_) return;
  raise_limit(RLIMIT_NOFILE);
  for (File& file : files_) {
    file.held = open_regular(file.path);
    if (!file.held && errno == EMFILE)
      fail("cannot hold {} recordings open to read them without root: {}. Name fewer, or read them as their owner.",
           files_.size(), reason(errno));
  }
}

// It follows no link to another folder.
void Inputs::add_folder(const std::string& path) {
  std::error_code error;
  std::vector<std::string> folders;
  for (std::filesystem::directory_iterator entry(path, error); entry != decltype(entry)(); entry.increment(error)) {
    std::error_code gone;
    if (!entry->is_symlink(gone) && entry->is_directory(gone))
      folders.push_back(entry->path());
    else if (boost::iends_with(entry->path().native(), ".skl"))
      files_.push_back({entry->path()});
  }
  if (error) {
    ++counts_.unreadable;
    failures_.push_back(fmt::format("cannot list {}: {}.", path, reason(error.value())));
  }
  for (const std::string& folder : folders) add_folder(folder);
}

void Inputs::survey(const ReadOptions& options) {
  if (std::exchange(is_surveyed_, true)) return;
  for (File& file : files_) {
    try {
      Fd opened = inputs::open_listed(file.path, file.held);
      if (importing::is_perf_data(opened.get())) {
        file.held = importing::convert_perf_data(opened.get(), file.path, options.perf_data, options.symbolize);
        file.is_converted = true;
      }
      file.listing.emplace(file.path, recording::read_outline((file.held ? file.held : opened).get(), file.path));
    } catch (const inputs::Removed&) {
      ++counts_.removed;
    } catch (const Error& error) {
      if (is_one_file_) throw;
      ++counts_.unreadable;
      failures_.emplace_back(error.what());
    }
  }
  std::erase_if(files_, [](const File& file) { return !file.listing; });
  if (files_.empty()) fail_unreadable(failures_);
  std::ranges::sort(files_, {}, [](const File& file) {
    return std::tuple(file.listing->start, file.listing->end, file.listing->origin.host.empty(),
                      std::string_view(file.path));
  });
}

profile::TimeSpan Inputs::recorded_span(const ReadOptions& options) {
  survey(options);
  profile::TimeSpan span{files_.front().listing->start, files_.front().listing->end};
  for (const File& file : files_) span.until = std::max(span.until, file.listing->end);
  return span;
}

profile::TimeSpan Inputs::range_of(const ReadOptions& options) {
  const profile::TimeSpan recorded = recorded_span(options);
  profile::TimeSpan range;
  if (options.from) range.from = options.from->to_unix(recorded);
  if (options.to) range.until = options.to->to_unix(recorded, options.from ? std::optional(range.from) : std::nullopt);
  const bool ends_at_start =
      options.to && options.to->kind == profile::Moment::Kind::after_start && options.to->time == 0;
  if (range.until <= range.from || ends_at_start) fail_usage("--to must be later than --from.");
  return range;
}

profile::TimeSpan Inputs::span(const ReadOptions& options) {
  Reading reading{options};
  choose(reading);
  profile::TimeSpan span{reading.chosen.front().from, reading.chosen.front().from};
  for (const Chosen& each : reading.chosen) span.until = std::max(span.until, each.file->listing->end);
  span.from = std::max(span.from, reading.range.from);
  return {span.from, std::max(span.from, std::min(span.until, reading.range.until))};
}

std::vector<const profile::Listing*> Inputs::listings(const ReadOptions& options) {
  Reading reading{options};
  choose(reading);
  std::vector<const profile::Listing*> listings;
  listings.reserve(reading.chosen.size());
  for (const Chosen& each : reading.chosen) listings.push_back(&*each.file->listing);
  return listings;
}

std::vector<Inputs> Inputs::into_runs(ReadOptions options, bool needs_all) && {
  // These count from the start of each run, and so choose none.
  for (std::optional<profile::Moment>* edge : {&options.from, &options.to})
    if (*edge && (*edge)->kind == profile::Moment::Kind::after_start) edge->reset();
  Reading reading{options};
  choose(reading);
  if (needs_all && !reading.failures.empty()) throw Error(reading.failures.front());
  std::vector<std::vector<File*>> groups;
  for (const Chosen& each : reading.chosen) {
    auto group = std::ranges::find_if(groups, [&](const std::vector<File*>& files) {
      return inputs::is_same_run(*files.back()->listing, *each.file->listing);
    });
    (group == groups.end() ? groups.emplace_back() : *group)
        .push_back(&files_[static_cast<std::size_t>(each.file - files_.data())]);
  }
  std::vector<Inputs> runs;
  if (groups.size() == 1) {
    runs.push_back(std::move(*this));
    return runs;
  }
  reading.finish();
  for (const std::string& warning : reading.warnings) say_once(warning);
  for (const std::vector<File*>& group : groups) {
    Inputs& run = runs.emplace_back(Inputs());
    run.name_ =
        group.size() == 1 ? group.front()->path : fmt::format("{} and {} more", group.front()->path, group.size() - 1);
    run.is_one_file_ = group.size() == 1;
    run.is_surveyed_ = true;
    for (File* file : group) run.files_.push_back(std::move(*file));
  }
  return runs;
}

void Inputs::choose(Reading& reading) {
  ReadOptions& options = reading.options;
  const profile::TimeSpan range = reading.range = range_of(options);
  reading.counts = counts_;
  reading.failures = failures_;
  // A key that no recording has can only be that of pprof labels.
  std::erase_if(options.labels, [&](const recording::Label& label) {
    const bool of_samples = std::ranges::none_of(files_, [&](const File& file) {
      return std::ranges::count(file.listing->origin.labels, label.key, &recording::Label::key) != 0;
    });
    if (of_samples) options.filters.sample_labels.push_back(label);
    return of_samples;
  });
  std::set<std::string> origins;
  bool has_origin = false;
  for (const File& file : files_) {
    const profile::Listing& listing = *file.listing;
    const bool is_wanted = inputs::is_wanted(listing.origin, options);
    has_origin |= is_wanted;
    if (!has_origin && !options.hosts.empty()) origins.insert("the host " + listing.origin.host);
    for (const recording::Label& label : listing.origin.labels)
      if (!has_origin && !options.labels.empty()) origins.insert(label.key + "=" + label.value);
    const bool in_range = listing.start < range.until && (listing.end > range.from || !listing.finished);
    if (!is_wanted || (!in_range && !is_one_file_))
      ++reading.counts.left_out;
    else if (const std::optional<Nanos> from = reading.coverage.new_from(listing))
      reading.chosen.push_back({&file, *from});
  }
  if (!has_origin)
    fail_usage("no recording in {} passes --host and --label. There {}.", name_,
               origins.empty() ? "are no labels" : fmt::format("is {:.400}", fmt::to_string(fmt::join(origins, ", "))));
  if (reading.chosen.empty()) fail_outside(options);
  if (reading.chosen.size() == 1) return;
  if (options.filters.slowest)
    fail_usage("--slowest ranks within one recording, and there are {}. Name one, or choose it with --from and --to.",
               reading.chosen.size());

  // Every recording must give the same event, whatever its own default is.
  if (options.event.empty())
    options.event = options.heap_measure ? recording::kHeapEvent : reading.chosen.front().file->listing->first_event;
  // Looking for better names would cost each of them more than reading it.
  if (options.symbolize.symbol_directories.empty())
    options.resymbolize =
        options.symbolize.source_directories.empty() ? symbols::Resymbolize::none : symbols::Resymbolize::scripts;
}

void Inputs::fail_outside(const ReadOptions& options) {
  const profile::TimeSpan recorded = recorded_span(options);
  const profile::TimeSpan range = range_of(options);
  fail_usage("nothing in {} was recorded {}. Its recordings go from {}.", name_,
             !options.to     ? "after " + profile::clock_text(range.from)
             : !options.from ? "before " + profile::clock_text(range.until)
                             : "from " + profile::clock_span_text(range.from, range.until),
             profile::clock_span_text(recorded.from, recorded.until));
}

void Inputs::read(Reading& reading, const std::function<void(profile::Profile&, const std::string&)>& visit) {
  constexpr unsigned kMostThreads = 8;
  const std::vector<Chosen>& chosen = reading.chosen;
  // The symbolizer forks, which is safe only while no other thread is at work.
  const bool is_serial =
      chosen.size() == 1 || reading.options.resymbolize != symbols::Resymbolize::none || reading.options.redact;
  const std::size_t ahead = is_serial ? 0 : std::min(std::thread::hardware_concurrency(), kMostThreads);
  std::deque<std::future<profile::Profile>> loading;
  const auto load_next = [&](const Chosen& each) {
    try {
      if (!is_serial) return loading.front().get();
    } catch (const inputs::LacksNames&) {
      for (auto other = loading.begin() + 1; other != loading.end(); ++other) other->wait();
    }
    return reading.load(each, true);
  };

  std::string event;
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    const profile::Listing& listing = *chosen[index].file->listing;
    const std::string name = reading.options.redact ? "a recording" : printable(listing.path);
    show_status(chosen.size() == 1 ? "reading " + listing.path
                                   : fmt::format("reading recording {} of {}", index + 1, chosen.size()));
    if (!loading.empty()) loading.pop_front();
    while (!is_serial && loading.size() <= ahead && index + loading.size() < chosen.size())
      loading.push_back(std::async(&Reading::load, &reading, chosen[index + loading.size()], false));
    std::optional<profile::Profile> part;
    try {
      part = load_next(chosen[index]);
      if (!event.empty() && part->account.event.name != event)
        fail("{} is of {}, and the others are of {}.", name, part->account.event.name, event);
    } catch (const inputs::Removed&) {
      ++reading.counts.removed;
      continue;
    } catch (const Error& error) {
      if (chosen.size() == 1) throw;
      ++reading.counts.unreadable;
      reading.failures.emplace_back(error.what());
      continue;
    }
    const profile::Account& account = part->account;
    if (!is_one_file_ && account.to_unix(account.end) <= reading.range.from) {
      ++reading.counts.left_out;
      continue;
    }
    event = account.event.name;
    ++reading.counts.read;
    if (!account.finished || part->source.intact_bytes < file_size(part->source.file.get())) ++reading.counts.damaged;
    reading.coverage.add(listing, {account.to_unix(part->start), account.to_unix(part->end)});
    visit(*part, name);
  }
  show_status("");
  if (reading.counts.read == 0 && reading.counts.left_out > 0 && reading.failures.empty() &&
      reading.counts.removed == 0)
    fail_outside(reading.options);
  if (reading.counts.read == 0) fail_unreadable(reading.failures);
  reading.finish();
}

void Inputs::fail_unreadable(const std::vector<std::string>& failures) const {
  fail("no recording in {} can be read: {}", name_, failures.empty() ? "they were removed meanwhile." : failures[0]);
}

profile::Profile Inputs::load(const ReadOptions& options) {
  Reading reading{options};
  choose(reading);
  profile::Profile profile;
  if (reading.chosen.size() == 1) {
    read(reading, [&](profile::Profile& only, const std::string&) { profile = std::move(only); });
  } else {
    profile::MergeOptions merging{.detail = options.detail,
                                  .merge_by_name = std::exchange(reading.options.filters.merge_by_name, false),
                                  .timeline = options.timeline,
                                  .parts = reading.chosen.size()};
    for (const Chosen& each : reading.chosen)
      merging.frequency = std::max(merging.frequency, each.file->listing->frequency);
    if (options.timeline && options.detail == profile::Detail::graph) {
      const profile::TimeSpan all = span(options);
      merging.coarse_timeline = {all.from, page::slice_width(all.until - all.from, kSecond / merging.frequency)};
    }
    profile::Merger merger(merging);
    std::int32_t command_status = 0;
    read(reading, [&](const profile::Profile& part, const std::string& name) {
      merger.add(part, name);
      command_status = std::max(command_status, part.account.command_status);
    });
    profile = merger.finish();
    profile.account.command_status = command_status;
  }
  profile::Account& account = profile.account;
  if (!is_one_file_) account.files = reading.counts;
  account.warnings.insert(account.warnings.begin(), reading.warnings.begin(), reading.warnings.end());
  for (const std::string& warning : account.warnings) say_once(warning);
  // A goroutine's request may be all waiting, which has no samples.
  const bool has_task_waits = !options.timeline && std::ranges::any_of(profile.waits.tallies, [](const auto& tally) {
    return tally.of_task && tally.count > 0;
  });
  if (inputs::is_empty(profile) && !has_task_waits) say_why_empty(options, account.capture.off_cpu);
  return profile;
}

void Inputs::for_each(const ReadOptions& options, const std::function<void(const profile::Profile&)>& visit) {
  Reading reading{options};
  choose(reading);
  bool is_empty = true;
  bool has_waits = false;
  read(reading, [&](const profile::Profile& part, const std::string& name) {
    for (const std::string& warning : part.account.warnings)
      say_once(is_one_file_ || warning.starts_with(name) ? warning : fmt::format("{}: {}", name, warning));
    is_empty &= inputs::is_empty(part);
    has_waits |= part.account.capture.off_cpu;
    visit(part);
  });
  for (const std::string& warning : reading.warnings) say_once(warning);
  if (is_empty) say_why_empty(options, has_waits);
}

void Inputs::say_once(const std::string& warning) {
  if (said_.insert(warning).second) say("warning: " + warning);
}

void Inputs::say_why_empty(const ReadOptions& options, bool has_waits) {
  const profile::TimeSpan recorded = recorded_span(options);
  if (options.filters.states == profile::States::waiting && !has_waits)
    say_once(fmt::format("{} has no waiting time. Record with --off-cpu.", name_));
  else if (options.drops_samples())
    say_once(fmt::format(
        "no sample of {}, which lasts {:.3f} s, from {}, passes the filters. 'skewless report' lists "
        "its processes, threads and functions.",
        name_, to_seconds(recorded.until - recorded.from), profile::clock_span_text(recorded.from, recorded.until)));
}

}  // namespace skewless::cli
