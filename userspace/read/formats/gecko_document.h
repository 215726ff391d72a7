// What the parts of a Gecko profile share while it is written.
#pragma once

#include <initializer_list>
#include <map>
#include <set>
#include <string>

#include "core/base/json_writer.h"
#include "read/analysis/wait_causes.h"
#include "read/formats/formats.h"

namespace skewless::formats::gecko {

// Indexes into `meta.categories`. Those of the program's markers follow.
enum Category : std::uint8_t { kOther, kUser, kKernel, kJavaScript, kScript, kWaiting, kProfiler, kFixedCategories };

// The reader looks processes and threads up by id, so one that repeats, as after an exec, becomes "ID.1", "ID.2", ...
struct TaskId {
  Pid number = 0;
  unsigned repeat = 0;
};

// The format has no weights, so a second of waiting is a thousand rows. Where that is too many, the threads that ran
// least get one row for every `stride` periods of it.
struct Thinning {
  std::uint64_t stride = 1;
  std::set<profile::ThreadId> threads;
  std::uint64_t rows = 0;  // of the whole profile, at most

  std::uint64_t stride_of(profile::ThreadId thread) const { return threads.contains(thread) ? stride : 1; }
  std::string text() const;  // empty if nothing is thinned
};
Thinning thinning_of(const profile::Profile& profile);

struct Document {
  const profile::Profile& profile;
  const Options& options;
  JsonWriter json;
  std::map<std::string, std::size_t> marker_categories;
  // By StackId: its node in the tree of the thread that last had it, counted on from the nodes of the threads before.
  std::vector<std::uint32_t> stack_nodes;
  std::uint32_t earlier_nodes = 0;
  std::vector<analysis::WaitCause> wait_causes = analysis::wait_causes(profile);
  std::multimap<profile::ThreadId, const profile::Task*> tasks;  // several, if threads were merged
  std::vector<std::uint64_t> allocations = std::vector<std::uint64_t>(profile.threads.size());  // sampled, by thread
  std::uint64_t blocks_written = 0;
  Thinning thinning = thinning_of(profile);

  // Sample times are whole microseconds, and stay short in print if this is too.
  Nanos origin() const { return profile.account.capture.start / kMicrosecond * kMicrosecond; }
  double milliseconds(Nanos time) const { return to_milliseconds(time - origin()); }

  void id(std::string_view key, TaskId id) {
    id.repeat == 0 ? json.field(key, id.number) : json.field(key, fmt::format("{}.{}", id.number, id.repeat));
  }
  // Null for a process or thread that outlives the profile.
  void end_time(std::string_view key, Nanos end) {
    end == 0 || end > profile.end ? json.field(key, nullptr) : json.field(key, milliseconds(end));
  }
  void table(std::string_view key, std::initializer_list<const char*> columns, const std::function<void()>& rows) {
    json.key(key).object([&] {
      json.key("schema").object([&] {
        int position = 0;
        for (const char* column : columns) json.field(column, position++);
      });
      json.key("data").array(rows);
    });
  }
};

struct Track {
  const profile::Process& process;
  const profile::ThreadId* thread = nullptr;  // null: an empty stand-in for a main thread that is not in the profile
  TaskId pid;
  TaskId tid;
  bool is_main = false;
  bool shows_account = false;
};

// Adds the libraries that the thread's frames are in.
void write_thread(Document& document, const Track& track, std::set<profile::LibraryId>& libraries);

// `profilerOverhead`. One process of a profile also takes the collector's part.
void write_overhead(Document& document, profile::ProcessId process, bool with_collector);

// How the reader is to learn a function's name, place and kind.
std::string location_of(const profile::Profile& profile, const profile::Function& function);

}  // namespace skewless::formats::gecko
