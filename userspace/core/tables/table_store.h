// The unwind tables of the files that samples have passed through.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_map>

#include "core/base/high_priority.h"
#include "core/process/file_cache.h"
#include "core/tables/range_allocator.h"
#include "core/tables/table_cache.h"
#include "core/unwind/table.h"

namespace skewless::tables {

struct LoadedTable {
  unwind::Table table;  // keeps its words only if the kernel has no room for them
  std::span<const std::uint32_t> words;
  std::optional<std::size_t> first_word;  // in the kernel's array
  bool unreadable = false;                // the file could not be opened, or there was no memory to read it
};

// Tables are built on threads of its own, which touch nothing but the two queues, the rules and the cache. Everything
// here is called from the thread that drains the ring, and only wait_for_builders() waits for those.
class TableStore {
 public:
  TableStore(std::span<std::uint32_t> kernel_words, std::span<skl_rule> kernel_rules);

  // Null if it has not been built.
  const LoadedTable* find(const process::MappedFile& file) const;
  void request(const std::shared_ptr<process::MappedFile>& file);
  // The number of the rule for `pc`. Nothing if its table is yet to be built, which this then asks for.
  std::optional<std::uint32_t> rule_number(const process::Mapping& mapping, Address pc);
  // Without its file, code has only frame pointers to go by.
  bool is_unreadable(const process::Mapping& mapping) const;

  // While it is paused, requests only queue up.
  void set_paused(bool paused);
  // Builds the smallest table that is requested on the calling thread. Gives false if none is small.
  bool build_small_table();
  // Until all that was requested is ready for load_built().
  void wait_for_builders(Nanos at_most);
  // Readable when there are tables for load_built().
  int ready_fd() const { return ready_.get(); }
  void load_built(Nanos now);
  // Tables that did not fit in the kernel's array, since the last call.
  std::uint64_t take_without_room() { return std::exchange(without_room_, 0); }
  // Grows with each table that is loaded.
  std::uint64_t version() const { return version_; }
  // Frees the tables and rules of files that nothing refers to any more, and gives their room to those that had none.
  void forget_unused(Nanos now);

  // The number of a rule that belongs to no table, and is never freed.
  std::uint32_t lasting_number_of(skl_rule rule);
  const skl_rule& rule(std::uint32_t number) const { return rules_.data()[number]; }

 private:
  struct Entry {
    std::weak_ptr<process::MappedFile> file;
    std::optional<LoadedTable> loaded;
  };
  struct Job {
    std::shared_ptr<process::MappedFile> file;
    LoadedTable result;
  };
  bool give_to_kernel(LoadedTable& loaded, Nanos now);
  void free_unused_rules();
  void wake_builders();
  bool may_start_job() const;
  void build_tables(const std::stop_token& stop);
  // Moves one job from `to_build_` to `built_`, and does without the lock and the priority while it builds.
  void build_smallest(std::unique_lock<std::mutex>& lock, HighPriority* to_give_up = nullptr);
  LoadedTable build_table(const process::MappedFile& file);

  std::span<std::uint32_t> kernel_words_;
  RangeAllocator allocator_;
  unwind::RuleSet rules_;
  Cache cache_;
  std::unordered_map<std::uint32_t, Entry> entries_;  // by file id
  std::vector<bool> lasting_rules_ = std::vector<bool>(SKL_MAX_RULES);
  std::size_t free_rules_below_;   // when there is less room for rules than this
  bool has_freed_tables_ = false;  // since rules were last freed
  std::uint64_t version_ = 0;
  std::uint64_t without_room_ = 0;
  Fd ready_;

  std::mutex mutex_;
  std::condition_variable_any requested_;
  std::condition_variable finished_;
  std::multimap<std::uint64_t, Job> to_build_;  // by the size of the file
  std::deque<Job> built_;
  bool paused_ = false;
  std::size_t jobs_running_ = 0;
  std::size_t large_jobs_running_ = 0;
  std::vector<std::jthread> builders_;
};

}  // namespace skewless::tables
