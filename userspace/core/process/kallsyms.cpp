#include "core/process/kallsyms.h"

#include <algorithm>
#include <charconv>

#include "core/base/files.h"
#include "core/elf/bytes.h"

namespace skewless::process {

// Its lines are "ADDRESS KIND NAME", with a tab and "[MODULE]" after some.
Kallsyms::Kallsyms(int fd) {
  constexpr std::size_t kLargest = 64 * kMiB;
  for (std::string more; text_.size() < kLargest && !(more = read_at(fd, text_.size(), kMiB)).empty();) text_ += more;
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest = elf::bytes_from(rest, line.size() + 1);
    Address start = 0;
    std::from_chars(line.data(), line.data() + line.size(), start, 16);
    line = elf::bytes_from(line, line.find(' ') + 3);
    const std::string_view name = line.substr(0, line.find('\t'));
    if (start != 0) symbols_.push_back({start, name, elf::bytes_from(line, name.size() + 1)});
  }
  std::ranges::stable_sort(symbols_, {}, &Symbol::start);
}

std::optional<Address> Kallsyms::address_of(std::string_view name) const {
  const auto found = std::ranges::find(symbols_, name, &Symbol::name);
  return found != symbols_.end() ? std::optional(found->start) : std::nullopt;
}

// Of several at one address, the kernel lists the best name first.
const Kallsyms::Symbol* Kallsyms::symbol_before(Address address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  return after == symbols_.begin() ? nullptr
                                   : &*std::ranges::lower_bound(symbols_, after[-1].start, {}, &Symbol::start);
}

}  // namespace skewless::process
