#include "core/tables/table_cache.h"

#include <sys/stat.h>

#include <algorithm>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/unwind/cursor.h"

namespace skewless::tables {
namespace {

// The rules follow, then the words.
struct StoredTable {
  FileOffset first;
  std::uint32_t blocks;
  std::uint32_t rules;
};

// Empty for a file that is not worth an entry, or that could still change without its times showing it.
std::string key_of(const process::MappedFile& file, int fd) {
  constexpr std::size_t kLongestBuildId = 32;
  constexpr Nanos kCoarsestFileTime = 2 * kSecond;
  struct stat status {};
  if (file.build_id.empty() || fstat(fd, &status) != 0) return {};
  const Nanos changed = to_nanos(status.st_ctim);
  if (read_clock(CLOCK_REALTIME) - changed < kCoarsestFileTime) return {};
  return fmt::format("{}-{:x}.{:x}.{:x}.{:x}", to_hex(file.build_id.substr(0, kLongestBuildId)), status.st_dev,
                     status.st_ino, status.st_size, changed);
}

template <typename T>
void append_bytes(std::string& out, std::span<const T> values) {
  out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

bool has_valid_index(const unwind::Table& table) {
  if (table.blocks == 0 || table.words.size() <= table.blocks + std::size_t{1}) return false;
  const auto index = std::span(table.words).first(table.blocks + std::size_t{1});
  return std::ranges::is_sorted(index) && index.front() == index.size() && index.back() <= table.words.size() &&
         index[1] > index[0] && table.words[index[0]] >> SKL_ROW_RULE_BITS == 0;
}

}  // namespace

std::string encode(const unwind::Table& table, const unwind::RuleSet& rules) {
  std::vector<std::uint32_t> words = table.words;
  std::vector<skl_rule> used;
  std::vector<std::uint32_t> places(SKL_MAX_RULES);  // from 1
  for (std::uint32_t& row : std::span(words).subspan(table.blocks + 1)) {
    std::uint32_t& place = places[row & SKL_ROW_RULE_MASK];
    if (place == 0) {
      used.push_back(rules.data()[row & SKL_ROW_RULE_MASK]);
      place = static_cast<std::uint32_t>(used.size());
    }
    row = (row & ~SKL_ROW_RULE_MASK) | (place - 1);
  }
  const StoredTable header{table.first, table.blocks, static_cast<std::uint32_t>(used.size())};
  std::string bytes;
  append_bytes<StoredTable>(bytes, {&header, 1});
  append_bytes<skl_rule>(bytes, used);
  append_bytes<std::uint32_t>(bytes, words);
  return bytes;
}

std::optional<unwind::Table> decode(std::string_view bytes, unwind::RuleSet& rules) {
  unwind::Cursor in(bytes);
  const auto header = in.fixed<StoredTable>();
  if (header.rules > SKL_MAX_RULES || header.rules * sizeof(skl_rule) >= in.rest().size()) return std::nullopt;

  std::vector<std::uint32_t> numbers(header.rules);
  for (std::uint32_t& number : numbers) number = rules.number_of(in.fixed<skl_rule>());
  unwind::Table table{header.first, header.blocks,
                      std::vector<std::uint32_t>(in.rest().size() / sizeof(std::uint32_t))};
  std::ranges::copy(in.take(std::span(table.words).size_bytes()), reinterpret_cast<char*>(table.words.data()));
  if (!has_valid_index(table)) return std::nullopt;
  for (std::uint32_t& row : std::span(table.words).subspan(table.blocks + 1)) {
    if ((row & SKL_ROW_RULE_MASK) >= numbers.size()) return std::nullopt;
    row = (row & ~SKL_ROW_RULE_MASK) | numbers[row & SKL_ROW_RULE_MASK];
  }
  return table;
}

std::optional<unwind::Table> find_cached(const Cache& cache, const process::MappedFile& file, int fd,
                                         unwind::RuleSet& rules) {
  const std::string key = key_of(file, fd);
  const std::optional<std::string> bytes = key.empty() ? std::nullopt : cache.find(key);
  return bytes ? decode(*bytes, rules) : std::nullopt;
}

void store_cached(const Cache& cache, const process::MappedFile& file, int fd, const unwind::Table& table,
                  unwind::RuleSet& rules) {
  // Once the rules have no more room, a table says "unsupported" where another capture's would not.
  if (const std::string key = key_of(file, fd); !key.empty() && table.blocks != 0 && !rules.is_full())
    cache.store(key, encode(table, rules));
}

}  // namespace skewless::tables
