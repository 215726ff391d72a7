#include "read/profile/merge_accounts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace skewless::profile {
namespace {

constexpr std::size_t kMostSentences = 10;
constexpr std::size_t kMostThreadAccounts = 10'000;

void operator+=(SampleCounts& sum, const SampleCounts& part) {
  for (const auto count : {&SampleCounts::taken, &SampleCounts::recorded, &SampleCounts::lost, &SampleCounts::complete,
                           &SampleCounts::unwound_in_kernel, &SampleCounts::joined, &SampleCounts::periods,
                           &SampleCounts::complete_periods})
    sum.*count += part.*count;
}

template <typename Key>
void operator+=(std::map<Key, std::uint64_t>& sum, const std::map<Key, std::uint64_t>& part) {
  for (const auto& [key, count] : part) sum[key] += count;
}

double weighted_mean(double one, double weight, double other, double other_weight) {
  return other_weight == 0 ? one : (one * weight + other * other_weight) / (weight + other_weight);
}

// Gives how many had no room.
std::uint64_t add_sentence(std::vector<std::string>& sentences, std::string sentence) {
  if (std::ranges::count(sentences, sentence) > 0) return 0;
  if (sentences.size() >= kMostSentences) return 1;
  sentences.push_back(std::move(sentence));
  return 0;
}

}  // namespace

AccountMerger::AccountMerger(std::uint32_t frequency, Account& sum) : frequency_(frequency), sum_(sum) {}

void AccountMerger::begin(const Account& part) {
  sum_.capture = part.capture;
  sum_.capture.start = sum_.end = part.capture.start_unix;
  if (frequency_ != 0) sum_.capture.frequency = frequency_;
  sum_.event = part.event;
  sum_.finished = true;
}

void AccountMerger::add(const Account& part, const std::string& name) {
  if (parts_++ == 0) begin(part);
  add_capture(part.capture);
  sum_.end = std::max(sum_.end, part.to_unix(part.end));
  sum_.finished &= part.finished;
  add_counts(part);
  add_holes(part);
  add_overhead(part);
  for (const std::string& notice : part.notices) notices_left_out_ += add_sentence(sum_.notices, notice);
  for (const std::string& warning : part.warnings)
    warnings_left_out_ +=
        add_sentence(sum_.warnings, warning.starts_with(name) ? warning : fmt::format("{}: {}", name, warning));
}

// What the parts do not share is left empty.
void AccountMerger::add_capture(const recording::Capture& part) {
  using recording::Capture;
  Capture& capture = sum_.capture;
  capture.start = capture.start_unix = std::min(capture.start_unix, part.start_unix);
  targets_.insert(part.target);
  frequencies_.insert(part.frequency);
  for (const auto text : {&Capture::version, &Capture::host, &Capture::kernel, &Capture::cpu_model})
    if (capture.*text != part.*text) (capture.*text).clear();
  std::erase_if(capture.labels, [&](const recording::Label& label) {
    return std::ranges::none_of(part.labels, [&](const recording::Label& other) {
      return other.key == label.key && other.value == label.value;
    });
  });
  capture.cpu_count = std::max(capture.cpu_count, part.cpu_count);
  capture.off_cpu |= part.off_cpu;
}

void AccountMerger::add_counts(const Account& part) {
  for (const EventAccount& event : part.events) {
    auto known =
        std::ranges::find(sum_.events, event.event.name, [](const EventAccount& each) { return each.event.name; });
    if (known == sum_.events.end()) known = sum_.events.insert(known, {event.event});
    known->samples += event.samples;
    known->occurred += event.occurred;
    known->walking_ns += event.walking_ns;
  }
  sum_.samples += part.samples;
  sum_.incomplete += part.incomplete;
  sum_.lost += part.lost;
  sum_.periods_by_divisor += part.periods_by_divisor;
  sum_.frames.total += part.frames.total;
  sum_.frames.unnamed += part.frames.unnamed;
  sum_.frames.unnamed_by_reason += part.frames.unnamed_by_reason;
  for (const auto& [runtime, counts] : part.scripts) {
    ScriptCounts& known = sum_.scripts[runtime];
    known.total += counts.total;
    known.complete += counts.complete;
    known.failed += counts.failed;
  }

  const auto rescaled = [&](std::uint64_t periods) {
    return periods * sum_.capture.frequency / part.capture.frequency;
  };
  for (const auto count : {&WaitCounts::seen, &WaitCounts::kept, &WaitCounts::without_wakeup, &WaitCounts::recorded,
                           &WaitCounts::complete})
    sum_.waits.*count += part.waits.*count;
  for (const auto periods :
       {&WaitCounts::blocked_periods, &WaitCounts::preempted_periods, &WaitCounts::complete_periods})
    sum_.waits.*periods += rescaled(part.waits.*periods);
  for (const auto& [end, periods] : part.waits.incomplete_periods)
    sum_.waits.incomplete_periods[end] += rescaled(periods);
}

void AccountMerger::add_holes(const Account& part) {
  const auto append = [&](auto& all, const auto& spans) {
    for (auto span : spans) {
      span.start = part.to_unix(span.start);
      span.end = part.to_unix(span.end);
      all.push_back(span);
    }
  };
  const std::size_t known_losses = sum_.losses.size();
  append(sum_.losses, part.losses);
  for (std::size_t i = known_losses; i < sum_.losses.size() && part.capture.events != sum_.capture.events; ++i)
    sum_.losses[i].event = 0;
  append(sum_.pauses, part.pauses);
  append(sum_.gaps, part.gaps);
  for (const recording::RateChange& change : part.rate_changes)
    sum_.rate_changes.emplace_back(change).time = part.to_unix(change.time);
  sum_.run_time_mismatches.insert(sum_.run_time_mismatches.end(), part.run_time_mismatches.begin(),
                                  part.run_time_mismatches.end());
  sum_.intervals += part.intervals;
  sum_.missed_ticks += part.missed_ticks;
}

void AccountMerger::add_overhead(const Account& part) {
  const auto clock =
      std::ranges::find(part.events, Unit::time, [](const EventAccount& each) { return each.event.unit; });
  const SampleCounts counts = clock != part.events.end() ? clock->samples : SampleCounts{};
  const auto samples = static_cast<double>(counts.recorded);
  const double seconds = static_cast<double>(counts.periods) * to_seconds(part.capture.period());
  Overhead& overhead = sum_.overhead;
  for (const auto share : {&Overhead::estimated_percent, &Overhead::interrupt_percent, &Overhead::stack_walk_percent,
                           &Overhead::collector_percent})
    overhead.*share = weighted_mean(overhead.*share, clock_seconds_, part.overhead.*share, seconds);
  for (const auto cost :
       {&Overhead::per_sample_us, &Overhead::interrupt_us, &Overhead::stack_walk_us, &Overhead::collector_us})
    overhead.*cost = weighted_mean(overhead.*cost, clock_samples_, part.overhead.*cost, samples);
  clock_samples_ += samples;
  clock_seconds_ += seconds;
  overhead.collector_cpu = std::min<Nanos>(overhead.collector_cpu + part.overhead.collector_cpu, Nanos{1} << 61);
  overhead.collector_memory_bytes = std::max(overhead.collector_memory_bytes, part.overhead.collector_memory_bytes);

  for (const ThreadAccount& thread : part.threads) {
    std::tuple key{thread.pid, thread.tid, thread.name};
    if (threads_.size() >= kMostThreadAccounts && !threads_.contains(key)) key = {0, 0, thread.name};
    ThreadAccount& known =
        threads_.try_emplace(key, ThreadAccount{std::get<0>(key), std::get<1>(key), thread.name}).first->second;
    known.estimated_percent = weighted_mean(known.estimated_percent, static_cast<double>(known.samples),
                                            thread.estimated_percent, static_cast<double>(thread.samples));
    known.samples += thread.samples;
    known.cost = std::min<Nanos>(known.cost + thread.cost, Nanos{1} << 61);
  }
}

void AccountMerger::finish() {
  if (targets_.size() > 1)
    sum_.capture.target = targets_.size() == 2
                              ? fmt::format("{}", fmt::join(targets_, " and "))
                              : fmt::format("{} and {} more", sum_.capture.target, targets_.size() - 1);
  if (clock_samples_ > 0) sum_.capture.interrupt_cost = std::llround(sum_.overhead.interrupt_us * kMicrosecond);
  for (auto& [key, thread] : threads_) sum_.threads.push_back(std::move(thread));
  std::ranges::stable_sort(sum_.threads, std::greater{}, &ThreadAccount::samples);
  std::ranges::stable_sort(sum_.rate_changes, {}, &recording::RateChange::time);
  if (notices_left_out_ > 0)
    sum_.notices.push_back(fmt::format("the recordings have {} more notices.", notices_left_out_));
  if (warnings_left_out_ > 0)
    sum_.warnings.push_back(
        fmt::format("the recordings have {} more warnings. Read fewer to see them.", warnings_left_out_));
  if (sum_.event.unit == Unit::time && frequencies_ != std::set{sum_.capture.frequency})
    sum_.notices.push_back(fmt::format("the recordings were sampled at {} Hz. Tables count in periods of {} Hz.",
                                       fmt::join(frequencies_, " and "), sum_.capture.frequency));
}

}  // namespace skewless::profile
