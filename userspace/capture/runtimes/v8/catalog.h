// What has been learnt of one process's scripts, functions and compiled code. Each is read when it is first met.
#pragma once

#include <map>

#include "capture/runtimes/v8/heap.h"
#include "core/base/id_map.h"
#include "core/scripts/script_code.h"

namespace skewless::runtimes::v8 {

struct Function {
  std::shared_ptr<const ScriptCode> code;
  v8_function_notes notes{};
  PositionTable positions;                   // of its bytecode
  std::shared_ptr<const ScriptLines> lines;  // null if its script could not be read
  bool is_refuted = false;                   // in an untested version, its parts do not agree with one another

  ScriptFrame at(SourcePosition position) const;
  ScriptFrame at_bytecode(std::uint64_t offset) const { return at({value_at(positions, offset)}); }
};

struct Compiled {
  CompiledCode code;
  std::shared_ptr<const Function> owner;                 // of optimized code
  std::vector<std::shared_ptr<const Function>> inlined;  // for each inlining; null for a builtin
  bool is_complete = true;                               // every inlined function could be read
  Nanos confirmed = 0;                                   // when it was last seen in its place

  bool belongs_to(const Function& function) const;
};

class Catalog {
 public:
  explicit Catalog(Heap heap) : heap_(std::move(heap)) {}
  Catalog(const Catalog&) = delete;
  ~Catalog() { total_bytes_ -= bytes_; }

  const Heap& heap() const { return heap_; }

  // This lasts until the next call of trim().
  const Function& function(std::uint64_t key, const ScriptCode& sent);
  // The code that was at `pc` at `time`, as far as can be told, or null; it need not be that of `likely_owner`.
  // It lasts until the next call.
  const Compiled* code_at(Address pc, Address lowest, Nanos time, const Function* likely_owner);
  // Forgets everything if there is too much.
  void trim();

 private:
  std::shared_ptr<const ScriptLines> script(Address address, std::uint32_t id);
  // Nothing if it cannot be read, and null for a builtin.
  std::optional<std::shared_ptr<const Function>> read_function(Address shared);
  std::optional<Compiled> read_compiled(Address pc, Address lowest);
  void count(std::size_t bytes);

  Heap heap_;
  IdMap<std::uint64_t, std::shared_ptr<const Function>> functions_;
  IdMap<std::pair<std::uint32_t, std::uint64_t>, std::shared_ptr<const ScriptLines>> scripts_;
  std::map<Address, Compiled> code_;  // by its start
  IdMap<Address, Nanos> searched_;    // when nothing was found in a piece of memory
  std::size_t bytes_ = 0;
  static inline std::size_t total_bytes_ = 0;  // of all processes
};

}  // namespace skewless::runtimes::v8
