#include "capture/runtimes/hotspot/tables.h"

#include <fmt/core.h>

#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"

namespace skewless::runtimes::hotspot {
namespace {

constexpr std::size_t kMostEntries = 4096, kLargestEntry = 128, kLongestName = 128, kTablePageBytes = 4096;

// The names lie close together, so they are read a page at a time.
class Pages {
 public:
  explicit Pages(const ReadMemory& read) : read_(read) {}

  std::string_view at(Address address) {
    const auto [page, is_new] = pages_.try_emplace(address / kTablePageBytes);
    if (is_new) page->second = read_(address - address % kTablePageBytes, kTablePageBytes + kLongestName);
    return elf::bytes_from(page->second, address % kTablePageBytes).substr(0, kLongestName);
  }
  std::uint64_t word(Address address) { return address == 0 ? 0 : elf::load<std::uint64_t>(at(address), 0); }
  std::string text(Address address) {
    const std::string_view bytes = address == 0 ? "" : at(address);
    return std::string(bytes.substr(0, bytes.find('\0')));
  }

 private:
  const ReadMemory& read_;
  std::map<Address, std::string> pages_;
};

}  // namespace

FindVariable variables_of(const elf::ElfFile& library, Address bias) {
  return [&library, bias](std::string_view name) -> Address {
    const auto symbol = elf::find_exported(library, name);
    return symbol ? bias + symbol->st_value : 0;
  };
}

Tables read_tables(const FindVariable& variable, const ReadMemory& read) {
  Tables tables;
  Pages pages(read);
  // Other variables tell how an entry is laid out. The last has no name.
  const auto offset = [&](std::string_view table, std::string_view member) {
    return pages.word(variable(fmt::format("gHotSpotVM{}Entry{}", table, member)));
  };
  const auto for_each = [&](std::string_view table, std::string_view name_member, const auto& visit) {
    const std::uint64_t stride = offset(table, "ArrayStride"), name_at = offset(table, name_member);
    Address entry = pages.word(variable(fmt::format("gHotSpotVM{}s", table)));
    if (entry == 0 || stride == 0 || stride > kLargestEntry) return;
    for (std::size_t count = 0; count < kMostEntries; ++count, entry += stride) {
      const std::string name = pages.text(pages.word(entry + name_at));
      if (name.empty()) break;
      visit(name, entry);
    }
  };

  const std::uint64_t field_at = offset("Struct", "FieldNameOffset"), is_static_at = offset("Struct", "IsStaticOffset");
  const std::uint64_t offset_at = offset("Struct", "OffsetOffset"), address_at = offset("Struct", "AddressOffset");
  for_each("Struct", "TypeNameOffset", [&](const std::string& type, Address entry) {
    const bool is_static = static_cast<std::uint32_t>(pages.word(entry + is_static_at)) != 0;
    tables[type + "::" + pages.text(pages.word(entry + field_at))] =
        pages.word(entry + (is_static ? address_at : offset_at));
  });
  const std::uint64_t size_at = offset("Type", "SizeOffset"), value_at = offset("IntConstant", "ValueOffset");
  for_each("Type", "TypeNameOffset",
           [&](const std::string& type, Address entry) { tables[type] = pages.word(entry + size_at); });
  for_each("IntConstant", "NameOffset", [&](const std::string& name, Address entry) {
    tables[name] = static_cast<std::uint32_t>(pages.word(entry + value_at));
  });
  return tables;
}

}  // namespace skewless::runtimes::hotspot
