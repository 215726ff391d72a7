// A process's executable mappings over time.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/units.h"

namespace skewless::process {

struct MappedFile;

// What the kernel said about one mapping. The pieces that remain of it share this, across forks too.
struct Backing {
  std::string path;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;       // 0: no file
  std::uint64_t generation = 0;  // of the inode; 0 if unknown

  Pid mapper = 0;           // the thread that made it; 0 if it was found in /proc
  bool is_program = false;  // the file that was executed, if we saw that happen
  // If a copy has replaced this mapping, the range of another part of its file.
  std::pair<Address, Address> still_mapped{};

  // Filled in when the process is first sampled.
  bool looked_for = false;
  std::shared_ptr<MappedFile> file;     // null for memory that holds no ELF file
  std::uint32_t rule_without_file = 0;  // the number of the unwind rule for all of such memory
  Address jit_callers = 0;              // if that is SKL_RULE_JIT, where the code that calls it begins
};

struct Mapping {
  Address start = 0;
  Address end = 0;
  FileOffset offset = 0;
  Nanos since = 0;
  std::shared_ptr<Backing> backing;

  bool contains(Address pc) const { return pc >= start && pc < end; }
  FileOffset to_file(Address pc) const { return offset + (pc - start); }
  Mapping piece(Address from, Address to) const { return {from, to, to_file(from), since, backing}; }
};

// The kernel reports no unmapping: a mapping lasts until another takes its place, or /proc shows that it is gone.
class AddressSpace {
 public:
  using ByStart = std::map<Address, Mapping>;

  // Mappings must come in the order of their times. Returns false if that memory was already mapped this way.
  bool map(const Mapping& mapping);
  // What is left of `fresh` where it would not replace something that `stays`. That is given each overlapped piece.
  std::vector<Mapping> pieces_that_replace(const Mapping& fresh,
                                           const std::function<bool(const Mapping&)>& stays) const;
  // The pointer lasts until the next change.
  const Mapping* find(Address pc, Nanos time) const;
  const ByStart& current() const { return *current_; }
  // When a mapping last took the place of another.
  Nanos last_replacement() const { return last_replacement_; }

  // A child's: it shares the mappings until either changes them.
  AddressSpace forked() const;
  // `present` are all that the process has at `time`, in order. Gives whether any is missing among them. Those stay for
  // the samples from before that time.
  bool note_unmapped(const std::vector<Mapping>& present, Nanos time);
  // Gives whether that has removed some of the current ones.
  bool forget_before(Nanos time);

 private:
  struct Replaced {
    Mapping mapping;
    Nanos until;
  };

  ByStart& unshared();

  std::shared_ptr<ByStart> current_ = std::make_shared<ByStart>();
  std::deque<Replaced> replaced_;
  Nanos last_replacement_ = 0;
  std::vector<std::pair<Address, Address>> unmapped_;
  Nanos unmapped_by_ = 0;
};

}  // namespace skewless::process
