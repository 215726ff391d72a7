#include "tables/table_store.h"

#include <sys/eventfd.h>

#include <algorithm>

#include "base/clock.h"

namespace skewless::tables {
namespace {

unwind::Table build_table(const process::MappedFile& file, unwind::RuleSet& rules) {
  try {
    const auto elf = file.is_vdso ? elf::ElfFile::from_memory(file.vdso_image) : elf::ElfFile::open(file.fd.get());
    return elf ? unwind::compile(*elf, rules) : unwind::Table{};
  } catch (const std::bad_alloc&) {
    return {};  // its frames are then labelled as having no unwind information
  }
}

}  // namespace

TableStore::TableStore(std::span<std::uint32_t> kernel_words, std::span<skl_rule> kernel_rules)
    : kernel_words_(kernel_words),
      allocator_(kernel_words.size()),
      rules_(kernel_rules),
      ready_(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")),
      builder_([this](const std::stop_token& stop) { build_tables(stop); }) {}

void TableStore::build_tables(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (requested_.wait(lock, stop, [this] { return !to_build_.empty(); }) && !stop.stop_requested()) {
    Job job = std::move(to_build_.front());
    to_build_.pop_front();
    lock.unlock();
    job.table = build_table(*job.file, rules_);
    lock.lock();
    built_.push_back(std::move(job));
    eventfd_write(ready_.get(), 1);
  }
}

const LoadedTable* TableStore::find(const process::MappedFile& file) const {
  const auto entry = entries_.find(file.id);
  return entry != entries_.end() && entry->second.loaded ? &*entry->second.loaded : nullptr;
}

void TableStore::request(const std::shared_ptr<process::MappedFile>& file) {
  if (!entries_.try_emplace(file->id, Entry{file}).second) return;
  const std::lock_guard lock(mutex_);
  to_build_.push_back({file});
  requested_.notify_one();
}

std::uint64_t TableStore::load_built() {
  std::unique_lock lock(mutex_);
  if (built_.empty()) return 0;
  std::deque<Job> jobs = std::exchange(built_, {});
  eventfd_t count = 0;
  eventfd_read(ready_.get(), &count);
  lock.unlock();

  std::uint64_t without_room = 0;
  for (Job& job : jobs) {
    LoadedTable& loaded = entries_[job.file->id].loaded.emplace(LoadedTable{std::move(job.table)});
    loaded.words = loaded.table.words;
    ++version_;
    if (loaded.table.blocks == 0) continue;
    loaded.first_word = allocator_.take(loaded.words.size(), now());
    if (!loaded.first_word) {
      ++without_room;
      continue;
    }
    const auto place = kernel_words_.subspan(*loaded.first_word, loaded.words.size());
    std::ranges::copy(loaded.words, place.begin());
    loaded.words = place;
    loaded.table.words = std::vector<std::uint32_t>();
  }
  return without_room;
}

void TableStore::forget_unused() {
  std::erase_if(entries_, [this](const auto& by_id) {
    const auto& [file, loaded] = by_id.second;
    if (!file.expired()) return false;
    if (loaded && loaded->first_word) allocator_.give_back(*loaded->first_word, loaded->words.size(), now());
    return true;
  });
}

}  // namespace skewless::tables
