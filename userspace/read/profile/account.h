// What a recording says of itself: what it took, lost and cost. It always covers the whole recording.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/recording/records.h"
#include "read/profile/distribution.h"
#include "read/profile/event.h"

namespace skewless::profile {

// Of running threads. Waits are counted apart.
struct SampleCounts {
  std::uint64_t taken = 0;
  std::uint64_t recorded = 0;
  std::uint64_t lost = 0;
  std::uint64_t complete = 0;
  std::uint64_t unwound_in_kernel = 0;
  std::uint64_t joined = 0;  // of the complete ones: see recording::JoinedStacks
  // What the recorded and the complete ones stand for: more than their number if the rate was lowered.
  std::uint64_t periods = 0;
  std::uint64_t complete_periods = 0;
};

struct EventAccount {
  Event event;
  SampleCounts samples;
  std::uint64_t occurred = 0;  // by the kernel's own count, sampled or not; 0 for the CPU clock
  double walking_ns = 0;       // in the BPF program
};

struct WaitCounts {
  std::uint64_t seen = 0;  // that ended; 0 in a recording that has only samples of them
  std::uint64_t kept = 0;
  std::uint64_t without_wakeup = 0;  // of those kept: the kernel did not report who ended them, nor when
  std::uint64_t recorded = 0;
  std::uint64_t complete = 0;
  std::uint64_t blocked_periods = 0;
  std::uint64_t preempted_periods = 0;
  std::uint64_t complete_periods = 0;
  std::map<recording::StackEnd, std::uint64_t> incomplete_periods;
};

// A frame counts once for each wait that holds it, and for each period of a running sample.
struct FrameCounts {
  std::uint64_t total = 0;
  std::uint64_t unnamed = 0;
  std::map<recording::SymbolStatus, std::uint64_t> unnamed_by_reason;
};

// An estimate. Percentages are of the CPU time that the program would have used unprofiled.
struct Overhead {
  double estimated_percent = 0;  // how much longer the sampled threads ran: the next two together
  double interrupt_percent = 0;
  double stack_walk_percent = 0;  // includes getting into the ring buffer, and recording waits
  double collector_percent = 0;   // beside the estimate: it slows the program only where no CPU is spare

  double per_sample_us = 0;  // the next two together
  double interrupt_us = 0;
  double stack_walk_us = 0;
  double collector_us = 0;

  Nanos collector_cpu = 0;
  std::uint64_t collector_memory_bytes = 0;
};

struct ThreadAccount {
  Pid pid = 0;
  Pid tid = 0;
  std::string name;
  std::uint64_t samples = 0;
  Nanos cost = 0;                // its interrupts and stack walks
  double estimated_percent = 0;  // 0 without samples
};

// A thread, or with a tid of 0 all of them together, whose samples do not stand for the CPU time that it had.
struct RunTimeMismatch {
  Pid pid = 0;
  Pid tid = 0;
  std::string name;
  double scheduled_ns = 0;
  double sampled_ns = 0;
};

// How often one interpreter's frames were read.
struct ScriptCounts {
  std::uint64_t total = 0;
  std::uint64_t complete = 0;
  std::map<std::string, std::uint64_t> failed;  // by reason
};

// Between two ticks of a CPU's clock, where at least one more was due.
struct Gap {
  Nanos start = 0;
  Nanos end = 0;
  std::uint32_t cpu = 0;
};

// What became of the files, where a profile is of several.
struct FileCounts {
  std::uint64_t read = 0;
  std::uint64_t left_out = 0;  // by the filters
  std::uint64_t damaged = 0;   // of those read: cut short, or not finished
  std::uint64_t unreadable = 0;
  std::uint64_t removed = 0;  // between the listing and the reading
  std::uint64_t copies = 0;   // of others, and so left out
  std::uint64_t hosts = 0;
  // Of one host's recordings.
  Extremes gaps;
  Extremes overlaps;
};

// The part of an account that needs no look at the samples.
struct CaptureAccount {
  recording::Capture capture;  // its interrupt_cost is the mean over the capture, and 0 with the tick
  Nanos end = 0;
  bool finished = false;            // false: the recorder was killed, or is still running
  std::int32_t command_status = 0;  // as in recording::End
  std::vector<recording::Loss> losses;
  std::vector<recording::Pause> pauses;
  std::map<std::string, ScriptCounts> scripts;  // by runtime
  std::vector<std::string> notices;             // what the recorder had to say
};

struct Account : CaptureAccount {
  std::optional<FileCounts> files;

  std::vector<EventAccount> events;  // every one, in the order in which the user named them
  Event event;                       // the chosen one, which `samples`, `incomplete` and `frames` are of
  SampleCounts samples;
  WaitCounts waits;
  std::map<recording::StackEnd, std::uint64_t> incomplete;  // of `samples`
  FrameCounts frames;
  std::map<recording::LossKind, std::uint64_t> lost;

  std::vector<recording::RateChange> rate_changes;            // in order of time; a CPU begins with a divisor of 1
  std::map<std::uint32_t, std::uint64_t> periods_by_divisor;  // of `samples`
  std::vector<RunTimeMismatch> run_time_mismatches;           // the largest first

  Overhead overhead;                   // of the CPU clock
  std::vector<ThreadAccount> threads;  // most samples first
  Distribution intervals;              // between consecutive ticks of one CPU's clock
  std::vector<Gap> gaps;
  std::uint64_t missed_ticks = 0;  // that were due in those

  std::vector<std::string> warnings;  // what is wrong with the recording itself

  Nanos to_unix(Nanos time) const { return capture.start_unix + (time - capture.start); }
  Nanos duration() const { return end - capture.start; }
  std::uint64_t lost_of(recording::LossKind kind) const { return lost.contains(kind) ? lost.at(kind) : 0; }
};

// How much longer a thread ran for `cost_ns` spent during the periods for which it ran.
double slowdown_percent(std::uint64_t periods, Nanos period, double cost_ns);

Account load_account(const std::string& path);

}  // namespace skewless::profile
