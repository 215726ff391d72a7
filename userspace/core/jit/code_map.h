// Which generated code lies where in one process.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "core/base/units.h"

namespace skewless::jit {

class JitdumpFile;

struct GeneratedCode {
  Address start = 0;
  Address end = 0;
  Nanos time = 0;
  std::string label;
  const JitdumpFile* dump = nullptr;
  FileOffset line_table = 0;
  Nanos in_doubt_since = 0;      // from then until `time`, this or other code may have been here
  std::uint64_t emitted_in = 0;  // the segment, counted from 1
};

class JitCodeMap {
 public:
  void add(const std::shared_ptr<GeneratedCode>& code);
  // What is at the address, and what was there before it: a sample may reach us after its code was replaced.
  std::array<GeneratedCode*, 2> at(Address address) const;
  // Whether code of another name lies anywhere in its place.
  bool has_other(const GeneratedCode& code) const;
  // About what it holds on the heap.
  std::uint64_t bytes() const { return bytes_; }

 private:
  struct Piece {
    Address end;
    std::shared_ptr<GeneratedCode> code;
  };
  using Pieces = std::map<Address, Piece>;  // apart from one another
  void put(Pieces& pieces, Address start, const Piece& piece, Pieces* displaced);
  void split(Pieces& pieces, Address address);

  Pieces present_;
  Pieces former_;
  std::uint64_t bytes_ = 0;
};

}  // namespace skewless::jit
