// A sampled stack, before it is recorded.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/base/units.h"
#include "core/scripts/script_stack.h"

namespace skewless::pipeline {

// Lookup addresses, each part leaf first.
struct StackView {
  std::span<const Address> user;
  std::span<const Address> kernel;                // return addresses, but for the first
  const runtimes::ScriptStack* script = nullptr;  // null unless the process has an interpreter
  bool is_complete = false;                       // whether `user` reaches the outermost frame
};

// One that outlives its record in the ring.
struct StackCopy {
  std::vector<Address> user, kernel;
  std::shared_ptr<const runtimes::ScriptStack> script;
  bool is_complete = false;

  void assign(StackView stack) {
    user.assign(stack.user.begin(), stack.user.end());
    kernel.assign(stack.kernel.begin(), stack.kernel.end());
    script = stack.script != nullptr ? stack.script->shared_from_this() : nullptr;
    is_complete = stack.is_complete;
  }
  StackView view() const { return {user, kernel, script.get(), is_complete}; }
  std::size_t bytes() const {
    return (user.size() + kernel.size()) * sizeof(Address) +
           (script ? script->frames.size() * sizeof(runtimes::ScriptFrame) : 0);
  }
};

}  // namespace skewless::pipeline
