// Numbers in bytes that nobody has checked.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace skewless::elf {

// The little-endian T at `offset`, or zero if it does not lie wholly inside.
template <typename T>
T load(std::string_view bytes, std::uint64_t offset) {
  T value{};
  if (offset <= bytes.size() && bytes.size() - offset >= sizeof value)
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// What follows `offset`; empty if that is past the end.
inline std::string_view bytes_from(std::string_view bytes, std::uint64_t offset) {
  return offset <= bytes.size() ? bytes.substr(offset) : std::string_view();
}

// Takes a number that has seven bits to a byte, the lowest first. One that is cut short ends where the bytes do.
inline std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return number;
}

}  // namespace skewless::elf
