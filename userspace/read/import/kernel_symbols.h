// Names for the addresses of the kernel that perf ran on, if that is the one that is running.
#pragma once

#include <map>
#include <optional>

#include "core/process/kallsyms.h"
#include "read/import/perf_header.h"

namespace skewless::importing {

class KernelSymbols {
 public:
  // `kallsyms` is an open /proc/kallsyms, or -1.
  KernelSymbols(const PerfHeader& header, int kallsyms);

  void add(const process::PerfMapping& mapping);
  void add(const process::PerfKernelSymbol& symbol);

  // Whether it is the same build. It may have been booted again, at other addresses.
  bool is_running();
  // Empty if unknown.
  std::string name(Address address);
  // Why name() knows none of the kernel's own functions, as a sentence; empty if it does.
  std::string why_unnamed();

 private:
  struct Range {
    Address end;
    std::string name;
  };

  void load();
  bool matches_running_kernel();

  const PerfHeader& header_;
  int kallsyms_;

  // As recorded. The reference is a symbol whose address perf noted.
  std::string build_id_;
  std::string reference_;
  Address reference_address_ = 0;
  Address start_ = 0;
  Address end_ = 0;
  std::map<Address, Range> modules_;
  std::map<Address, Range> generated_;

  // As running.
  std::optional<process::Kallsyms> running_;
  std::optional<Address> slide_;  // its addresses less the recorded ones
  std::optional<bool> is_running_;
};

}  // namespace skewless::importing
