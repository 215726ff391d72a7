// A program run one instruction at a time, and walked at each stop by us and by libdw.
#pragma once

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/fd.h"
#include "replay/compiled_file.h"

namespace skewless::test {

struct Walked {
  std::vector<Address> frames;  // lookup addresses, leaf first
  skl_stack_end end = SKL_END_COMPLETE;
};

class SteppedProcess {
 public:
  // Stops at the first instruction after exec. Its environment is empty but for `variable`, as NAME=VALUE.
  explicit SteppedProcess(const std::vector<std::string>& command, std::string variable = "");
  SteppedProcess(const SteppedProcess&) = delete;
  ~SteppedProcess();

  // Runs at full speed to the first instruction of main.
  void run_to_main();
  // Likewise to the start of a function. False if it exits first.
  bool run_to(Address address);
  // False once it has exited. Signals are delivered, and their handlers stepped through.
  bool step();

  Pid pid() const { return pid_; }
  Address address_of(const std::string& function);  // in the program itself
  const skl_registers& registers() const { return registers_; }
  bool entered_handler() const { return entered_handler_; }
  std::uint64_t word_at(Address address) const;
  // Our walk, over a copy of the stack.
  Walked walk();
  std::vector<Address> walk_with_libdw();
  // Whether libdw had CFI for all these frames, and so guessed at none.
  bool has_cfi(const std::vector<Address>& frames);
  std::string name_of(Address address);
  std::string describe(const std::vector<Address>& frames);

 private:
  struct Region {
    Address start;
    Address end;
    FileOffset offset;
    bool is_executable;
    std::string path;
  };

  bool wait_for_stop();
  void read_regions();
  const Region* region_at(Address address) const;
  const CompiledFile& file_of(const Region& region);

  std::string program_;
  Pid pid_ = 0;
  bool has_exited_ = false;
  bool entered_handler_ = false;
  int pending_signal_ = 0;
  Fd memory_;
  skl_registers registers_{};
  std::vector<Region> regions_;
  std::map<std::string, CompiledFile> files_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> libdw_{nullptr, dwfl_end};
};

}  // namespace skewless::test
