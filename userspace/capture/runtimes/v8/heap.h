// Reading scripts and compiled code from the heap of a V8 that goes on running. Any read may find anything.
#pragma once

#include "capture/runtimes/v8/build.h"
#include "capture/runtimes/v8/positions.h"
#include "core/base/id_map.h"

namespace skewless::runtimes::v8 {

// Of a script's text, only this is kept.
struct ScriptLines {
  std::string name;
  std::int64_t first_line = 1;
  std::vector<std::uint32_t> starts;  // the offsets of the lines after the first
  std::uint32_t length = 0;           // 0 for one of Node's own, which has no source map

  std::uint32_t line_at(std::uint32_t offset) const;
  std::uint32_t column_at(std::uint32_t offset) const;  // as in recording::ScriptCode
};

struct CompiledCode {
  enum class Kind { baseline, optimized, other };
  struct Inlining {
    SourcePosition call;
    Address shared;  // the callee's SharedFunctionInfo
  };

  Kind kind = Kind::other;
  Address start = 0;
  std::uint32_t size = 0;
  std::string header;       // the same for as long as the code is, unless the collector of garbage moves its parts
  PositionTable positions;  // to offsets in bytecode for baseline code, and otherwise to SourcePositions
  std::uint32_t bytecode_bytes = 0;  // of baseline code
  Address shared = 0;                // of optimized code
  std::vector<Inlining> inlinings;
  bool counts_bytecode = false;  // its SourcePositions are offsets in bytecode, and only calls have one
};

class Heap {
 public:
  Heap(Build build, ReadMemory read) : build_(std::move(build)), read_(std::move(read)) {}

  const Build& build() const { return build_; }
  std::string read(Address address, std::size_t bytes) const;

  // A system call costs far more than the bytes that it brings. While the result lives, small reads are served from
  // blocks that are each read once; or, if `is_on` is false, none are.
  [[nodiscard]] std::shared_ptr<void> keep_blocks(bool is_on) const;

  // Nothing unless the script with this id is still there.
  std::optional<ScriptLines> read_script(Address script, std::uint32_t id) const;
  // The code that holds `pc`, if it starts at `lowest` or above.
  std::optional<CompiledCode> read_code(Address pc, Address lowest) const;
  std::string header_of_code_at(Address start) const;

 private:
  using TakeText = std::function<void(std::string_view bytes, std::size_t width)>;

  std::uint64_t field(Address object, std::uint64_t offset) const;
  int type_of_map(Address map) const;
  // Its present address and its type, as v8_follow() finds them.
  std::pair<Address, int> follow(Address object) const;
  int type_of(Address object) const { return follow(object).second; }
  std::string bytes_of(Address array, std::uint64_t data_offset) const;
  Address element(Address array, std::uint64_t index) const;
  bool read_string(Address string, std::uint64_t longest, const TakeText& take) const;
  Address find_instructions(Address pc, Address lowest) const;
  void read_inlinings(Address deoptimization_data, CompiledCode& code) const;
  void read_call_sites(Address deoptimization_data, CompiledCode& code) const;

  Build build_;
  ReadMemory read_;
  mutable IdMap<Address, std::string>* blocks_ = nullptr;
};

}  // namespace skewless::runtimes::v8
