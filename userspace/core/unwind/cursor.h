// Reading DWARF's numbers from bytes that may be damaged.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace skewless::unwind {

// A read past the end gives zero, and leaves the cursor empty and failed.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool empty() const { return at_ == end_; }
  bool failed() const { return failed_; }
  std::string_view rest() const { return {at_, left()}; }

  void fail() {
    at_ = end_;
    failed_ = true;
  }

  std::string_view take(std::uint64_t size) {
    if (size > left()) {
      fail();
      return {};
    }
    at_ += size;
    return {at_ - size, size};
  }

  template <typename T>
  T fixed() {
    T value{};
    if (const std::string_view bytes = take(sizeof value); !bytes.empty())
      std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  std::uint8_t byte() { return fixed<std::uint8_t>(); }
  std::uint64_t uleb() { return leb(false); }
  std::int64_t sleb() { return static_cast<std::int64_t>(leb(true)); }

  // Up to a NUL, which is skipped.
  std::string_view text() {
    const std::string_view found = take(rest().find('\0'));
    byte();
    return found;
  }

 private:
  std::size_t left() const { return static_cast<std::size_t>(end_ - at_); }

  std::uint64_t leb(bool is_signed) {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t part = byte();
      number |= (part & 0x7f) << shift;
      if ((part & 0x80) != 0) continue;
      if (is_signed && (part & 0x40) != 0 && shift < 57) number |= ~std::uint64_t{0} << (shift + 7);
      return number;
    }
    fail();
    return 0;
  }

  const char* at_;
  const char* end_;
  bool failed_ = false;
};

}  // namespace skewless::unwind
