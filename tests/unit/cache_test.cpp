#include "core/base/cache.h"

#include <doctest/doctest.h>

#include <filesystem>
#include <random>

#include "core/tables/table_cache.h"
#include "core/unwind/rule.h"
#include "core/unwind/walk.h"
#include "support/shell.h"

namespace skewless::test::cache_test {
namespace {

TEST_CASE("the cache stays within its size by dropping what was used longest ago") {
  const TempDir directory;
  setenv("SKEWLESS_CACHE", (directory / "cache").c_str(), 1);
  const Cache cache;
  unsetenv("SKEWLESS_CACHE");
  cache.store("old", "1");
  cache.store("used", "2");
  // Sparse, and between those two in age once "used" has been found.
  must(fmt::format("touch -d '2 days ago' cache/* && truncate -s {} cache/large.cached && touch -d yesterday "
                   "cache/large.cached && touch cache/foreign",
                   Cache::kMostBytes),
       directory.path());
  CHECK(cache.find("used") == "2");
  cache.store("new", "3");
  CHECK(!cache.find("old"));
  CHECK(!std::filesystem::exists(directory / "cache/large.cached"));
  CHECK(cache.find("used") == "2");
  CHECK(cache.find("new") == "3");
  CHECK(std::filesystem::exists(directory / "cache/foreign"));
}

TEST_CASE("a stored table gives the same rules under other numbers, and a changed one is refused or stays in bounds") {
  std::vector<skl_rule> first_storage(SKL_MAX_RULES), second_storage(SKL_MAX_RULES);
  unwind::RuleSet first_rules(first_storage), second_rules(second_storage);
  for (short offset = 1; offset < 50; ++offset) second_rules.number_of({.kind = SKL_RULE_FP, .cfa_offset = offset});
  const unwind::Table table = unwind::compile(elf::ElfFile::from_memory(slurp("/bin/true")).value(), first_rules);
  const auto number_at = [](const unwind::Table& in, FileOffset offset) {
    return unwind::find_rule_number(in.words, in.first, in.blocks, offset);
  };

  const std::string bytes = tables::encode(table, first_rules);
  const unwind::Table read = tables::decode(bytes, second_rules).value();
  for (FileOffset offset = table.first; offset < table.first + (FileOffset{table.blocks} << SKL_BLOCK_BITS); ++offset)
    REQUIRE(unwind::bits_of(first_storage[number_at(table, offset)]) ==
            unwind::bits_of(second_storage[number_at(read, offset)]));

  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string changed = bytes.substr(0, round % 5 == 0 ? random() % bytes.size() + 1 : bytes.size());
    changed[random() % changed.size()] = static_cast<char>(random());
    const auto result = tables::decode(changed, second_rules);
    refused += result ? 0 : 1;
    for (FileOffset block = 0; result && block < result->blocks; ++block)
      REQUIRE(number_at(*result, result->first + (block << SKL_BLOCK_BITS)) < SKL_MAX_RULES);
  }
  CHECK(refused > 60);
}

}  // namespace
}  // namespace skewless::test::cache_test
