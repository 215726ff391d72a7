// A file with its unwind table.
#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "core/elf/elf_file.h"
#include "core/unwind/table.h"
#include "core/unwind/walk.h"
#include "support/shell.h"

namespace skewless::test {

class CompiledFile {
 public:
  explicit CompiledFile(std::string image) : file_(open(std::move(image))), table_(unwind::compile(file_, rules_)) {}

  const elf::ElfFile& file() const { return file_; }
  const unwind::Table& table() const { return table_; }
  skl_rule rule_at_offset(FileOffset offset) const {
    return storage_[unwind::find_rule_number(table_.words, table_.first, table_.blocks, offset)];
  }
  skl_rule rule_at(ElfAddress address) const { return rule_at_offset(file_.to_offset(address).value_or(0)); }

 private:
  static elf::ElfFile open(std::string image) { return elf::ElfFile::from_memory(std::move(image)).value(); }

  std::vector<skl_rule> storage_ = std::vector<skl_rule>(SKL_MAX_RULES);
  unwind::RuleSet rules_{storage_};
  elf::ElfFile file_;
  unwind::Table table_;
};

}  // namespace skewless::test
