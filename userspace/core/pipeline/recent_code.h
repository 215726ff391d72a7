// Pages of the processes' code, for walks of copied stacks through code that has no unwind information.
#pragma once

#include <map>
#include <span>

#include "core/process/host.h"
#include "core/process/process_table.h"

namespace skewless::pipeline {

class RecentCode {
 public:
  // As it was when first read after `time`; or earlier, if the process has gone. It reaches no file.
  bool read(const process::Host& host, const process::Process& process, Nanos time, Address address,
            std::span<char> to);

 private:
  struct Page {
    Nanos read_time = 0;
    std::string bytes;
  };
  std::string_view page_at(const process::Host& host, const process::Process& process, Nanos time, Address start);

  std::map<std::pair<std::uint32_t, Address>, Page> pages_;
};

}  // namespace skewless::pipeline
