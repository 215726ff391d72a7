// The running kernel's symbols.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/units.h"

namespace skewless::process {

class Kallsyms {
 public:
  struct Symbol {
    Address start;
    std::string_view name;
    std::string_view module;  // "[nf_tables]", or empty
  };

  // Reads an open /proc/kallsyms, which takes the kernel some 50 ms. It is empty where that hides its addresses.
  explicit Kallsyms(int fd);
  Kallsyms(const Kallsyms&) = delete;

  const Symbol* symbol_before(Address address) const;
  std::optional<Address> address_of(std::string_view name) const;

 private:
  std::string text_;
  std::vector<Symbol> symbols_;  // sorted
};

}  // namespace skewless::process
