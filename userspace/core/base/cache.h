// Results that are slow to make and quick to read, kept between captures.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless {

// A folder that only our own user may enter: SKEWLESS_CACHE, or by default one in /var/cache or ~/.cache. Where there
// is none to be had, or the variable is empty, nothing is found and nothing is stored. Entries belong to one build of
// skewless. Any thread may call it.
class Cache {
 public:
  static constexpr std::uint64_t kMostBytes = 256 * kMiB;

  Cache();
  // Nothing for an entry that is absent or fails its checksum. `key` becomes part of a file's name.
  std::optional<std::string> find(std::string_view key) const;
  // Makes room by removing the entries that were used longest ago.
  void store(std::string_view key, std::string_view bytes) const;

 private:
  std::string name_of(std::string_view key) const;
  void make_room(std::uint64_t bytes) const;

  Fd directory_;
  std::string build_;
};

}  // namespace skewless
