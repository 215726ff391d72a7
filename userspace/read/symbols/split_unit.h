// The half of a unit that -gsplit-dwarf leaves in a .dwo file.
//
// libdw can join the halves only by opening the file itself, outside the target's root and with our rights. So the file
// is opened here, and the addresses, which stay in the program, are looked up here too.
#pragma once

#include "read/symbols/debug_files.h"
#include "read/symbols/dwarf_file.h"

namespace skewless::symbols {

using RangeVisitor = std::function<void(ElfAddress start, ElfAddress end)>;

class SplitUnit {
 public:
  // Null if no file has the skeleton's id.
  static std::unique_ptr<SplitUnit> find(Dwarf_Die& skeleton, const DwarfFile& program, const FileSearch& search);
  explicit SplitUnit(FoundFile file) : file_(std::move(file)), dwarf_(file_.elf, nullptr) {}

  Dwarf_Die root() const { return root_; }
  void visit_ranges(Dwarf_Die& die, const RangeVisitor& visit) const;

 private:
  ElfAddress address(std::uint64_t index) const;
  void visit_list(std::string_view list, const RangeVisitor& visit) const;

  FoundFile file_;
  DwarfFile dwarf_;
  Dwarf_Die root_{};
  ElfAddress base_ = 0;
  std::string_view addresses_;    // the unit's part of .debug_addr
  std::string_view range_lists_;  // DWARF 5
  std::string_view range_pairs_;  // DWARF 4
};

}  // namespace skewless::symbols
