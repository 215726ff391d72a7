// A sampled stack, before it is recorded.
#pragma once

#include <span>
#include <vector>

#include "base/units.h"

namespace skewless::collect {

// Lookup addresses, each part leaf first.
struct StackView {
  std::span<const Address> user;
  std::span<const Address> kernel;  // return addresses, but for the first
};

// One that outlives its record in the ring.
struct StackCopy {
  std::vector<Address> user, kernel;

  void assign(StackView stack) {
    user.assign(stack.user.begin(), stack.user.end());
    kernel.assign(stack.kernel.begin(), stack.kernel.end());
  }
  StackView view() const { return {user, kernel}; }
  std::size_t bytes() const { return (user.size() + kernel.size()) * sizeof(Address); }
};

}  // namespace skewless::collect
