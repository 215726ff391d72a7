// Finding the outer frames of a stack that was too deep for its copy, among the thread's earlier complete stacks.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "abi/registers.h"
#include "core/base/id_map.h"
#include "core/base/units.h"
#include "core/unwind/walk.h"

namespace skewless::collect {

// A call is known by its return address, where on the stack that lies, and the registers that the callee saved beside
// it. A stack is joined if its outermost calls are all known, in that order, and were only ever seen under one chain of
// callers.
class StackJoiner {
 public:
  // `frames` are those that a walk of `copy` visited, leaf first.
  struct Walked {
    std::uint32_t thread;
    std::span<const skl_frame> frames;
    unwind::StackRange copy;
  };

  void remember(const Walked& complete);
  // Appends the lookup addresses of the missing frames to `stack`, or gives false.
  bool join(const Walked& cut, std::vector<Address>& stack);
  void forget(std::uint32_t thread);

 private:
  struct Call {
    Address pc = 0;
    std::uint64_t caller = 0;  // its fingerprint; 0 for the outermost
    std::uint64_t path = 0;    // a hash of the return addresses from there inwards
    bool is_ambiguous = false;
  };
  using Calls = IdMap<std::uint64_t, Call>;

  // Notes all but the leaf, outermost first.
  void add(Calls& calls, const Walked& walked, std::uint64_t caller, std::uint64_t path);

  std::unordered_map<std::uint32_t, Calls> threads_;
  std::size_t calls_ = 0;
};

}  // namespace skewless::collect
