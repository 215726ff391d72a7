#include "core/tables/table_store.h"

#include <sys/eventfd.h>

#include <algorithm>

#include "core/unwind/walk.h"

namespace skewless::tables {
namespace {

// The smallest file goes first, and one builder is kept from the large ones. So a table that is slow to build holds up
// no quick one.
constexpr std::size_t kMostBuilders = 3;
constexpr std::uint64_t kLargeFileBytes = 4 * kMiB;

}  // namespace

TableStore::TableStore(std::span<std::uint32_t> kernel_words, std::span<skl_rule> kernel_rules)
    : kernel_words_(kernel_words),
      allocator_(kernel_words.size()),
      rules_(kernel_rules),
      free_rules_below_(kernel_rules.size() / 2),
      ready_(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")) {}

LoadedTable TableStore::build_table(const process::MappedFile& file) {
  try {
    if (file.is_vdso) {
      const auto elf = elf::ElfFile::from_memory(file.vdso_image);
      return elf ? LoadedTable{unwind::compile(*elf, rules_)} : LoadedTable{.unreadable = true};
    }
    const Fd reopened = file.fd ? Fd() : process::reopen(file);
    const int fd = file.fd ? file.fd.get() : reopened.get();
    if (auto cached = find_cached(cache_, file, fd, rules_)) return {std::move(*cached)};
    const auto elf = elf::ElfFile::open(fd);
    if (!elf) return {.unreadable = true};
    unwind::Table table = unwind::compile(*elf, rules_);
    store_cached(cache_, file, fd, table, rules_);
    return {std::move(table)};
  } catch (const std::bad_alloc&) {
    return {.unreadable = true};
  }
}

bool TableStore::may_start_job() const {
  return !to_build_.empty() && (to_build_.begin()->first < kLargeFileBytes || large_jobs_running_ < kMostBuilders - 1);
}

void TableStore::build_smallest(std::unique_lock<std::mutex>& lock, HighPriority* to_give_up) {
  Job job = std::move(to_build_.extract(to_build_.begin()).mapped());
  lock.unlock();
  if (to_give_up != nullptr) to_give_up->give_up();
  job.result = build_table(*job.file);
  if (to_give_up != nullptr) to_give_up->take();
  lock.lock();
  built_.push_back(std::move(job));
}

void TableStore::build_tables(const std::stop_token& stop) {
  HighPriority priority;
  priority.take();
  std::unique_lock lock(mutex_);
  while (requested_.wait(lock, stop, [this] { return may_start_job(); }) && !stop.stop_requested()) {
    const std::size_t large = to_build_.begin()->first >= kLargeFileBytes ? 1 : 0;
    ++jobs_running_;
    large_jobs_running_ += large;
    // At high priority, a large file would keep the program off its CPU for too long.
    build_smallest(lock, large != 0 ? &priority : nullptr);
    --jobs_running_;
    large_jobs_running_ -= large;
    eventfd_write(ready_.get(), 1);
    finished_.notify_one();
  }
}

bool TableStore::build_small_table() {
  std::unique_lock lock(mutex_);
  if (to_build_.empty() || to_build_.begin()->first >= kLargeFileBytes) return false;
  build_smallest(lock);
  return true;
}

const LoadedTable* TableStore::find(const process::MappedFile& file) const {
  const auto entry = entries_.find(file.id);
  return entry != entries_.end() && entry->second.loaded ? &*entry->second.loaded : nullptr;
}

void TableStore::request(const std::shared_ptr<process::MappedFile>& file) {
  if (!entries_.try_emplace(file->id, Entry{file}).second) return;
  const std::lock_guard lock(mutex_);
  to_build_.emplace(file->size, Job{file});
  wake_builders();
}

std::optional<std::uint32_t> TableStore::rule_number(const process::Mapping& mapping, Address pc) {
  const auto& file = mapping.backing->file;
  if (!file) return mapping.backing->rule_without_file;
  if (const LoadedTable* loaded = find(*file))
    return unwind::find_rule_number(loaded->words, loaded->table.first, loaded->table.blocks, mapping.to_file(pc));
  request(file);
  return std::nullopt;
}

bool TableStore::is_unreadable(const process::Mapping& mapping) const {
  const LoadedTable* table = mapping.backing->file ? find(*mapping.backing->file) : nullptr;
  return table != nullptr && table->unreadable;
}

void TableStore::set_paused(bool paused) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(paused_, paused)) wake_builders();
}

void TableStore::wake_builders() {
  if (paused_) return;
  while (builders_.size() < std::min(kMostBuilders, jobs_running_ + to_build_.size()))
    builders_.emplace_back([this](const std::stop_token& stop) { build_tables(stop); });
  requested_.notify_all();
}

void TableStore::wait_for_builders(Nanos at_most) {
  std::unique_lock lock(mutex_);
  finished_.wait_for(lock, std::chrono::nanoseconds(at_most),
                     [this] { return to_build_.empty() && jobs_running_ == 0; });
}

bool TableStore::give_to_kernel(LoadedTable& loaded, Nanos now) {
  if (loaded.first_word || loaded.table.blocks == 0) return true;
  loaded.first_word = allocator_.take(loaded.words.size(), now);
  if (!loaded.first_word) return false;
  const auto place = kernel_words_.subspan(*loaded.first_word, loaded.words.size());
  std::ranges::copy(loaded.words, place.begin());
  loaded.words = place;
  loaded.table.words = std::vector<std::uint32_t>();
  ++version_;
  return true;
}

void TableStore::load_built(Nanos now) {
  std::unique_lock lock(mutex_);
  if (built_.empty()) return;
  std::deque<Job> jobs = std::exchange(built_, {});
  eventfd_t count = 0;
  eventfd_read(ready_.get(), &count);
  lock.unlock();

  for (Job& job : jobs) {
    LoadedTable& loaded = entries_[job.file->id].loaded.emplace(std::move(job.result));
    loaded.words = loaded.table.words;
    ++version_;
    if (!give_to_kernel(loaded, now)) ++without_room_;
  }
}

std::uint32_t TableStore::lasting_number_of(skl_rule rule) {
  const std::uint32_t number = rules_.number_of(rule);
  lasting_rules_[number] = true;
  return number;
}

// It reads every row, so it waits until half of the room that was left is taken.
void TableStore::free_unused_rules() {
  if (!has_freed_tables_ || rules_.room() > free_rules_below_) return;
  // A builder holds numbers that are in no loaded table.
  const std::lock_guard lock(mutex_);
  if (jobs_running_ != 0 || !built_.empty()) return;
  std::vector<bool> used = lasting_rules_;
  for (const auto& [id, entry] : entries_)
    if (entry.loaded && entry.loaded->table.blocks != 0)
      for (const std::uint32_t row : entry.loaded->words.subspan(entry.loaded->table.blocks + 1))
        used[row & SKL_ROW_RULE_MASK] = true;
  rules_.keep_only(used);
  free_rules_below_ = rules_.room() / 2;
  has_freed_tables_ = false;
}

void TableStore::forget_unused(Nanos now) {
  // First, since a program may still be reading a table that is freed below.
  free_unused_rules();
  std::erase_if(entries_, [&](const auto& by_id) {
    const auto& [file, loaded] = by_id.second;
    if (!file.expired()) return false;
    if (loaded && loaded->first_word) allocator_.give_back(*loaded->first_word, loaded->words.size(), now);
    return has_freed_tables_ = true;
  });
  for (auto& [id, entry] : entries_)
    if (entry.loaded) give_to_kernel(*entry.loaded, now);
}

}  // namespace skewless::tables
