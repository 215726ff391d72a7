#include "read/profile/distribution.h"

#include <bit>
#include <map>

namespace skewless::profile {

void Distribution::add(Nanos duration) {
  constexpr int kSignificantBits = 11;
  const int dropped = std::max(0, 64 - std::countl_zero(static_cast<std::uint64_t>(duration)) - kSignificantBits);
  Bucket& bucket = buckets_[duration >> dropped << dropped];
  ++bucket.count;
  bucket.max = std::max(bucket.max, duration);
  Extremes::add(duration);
}

void Distribution::operator+=(const Distribution& other) {
  for (const auto& [bound, added] : other.buckets_) {
    Bucket& bucket = buckets_[bound];
    bucket = {bucket.count + added.count, std::max(bucket.max, added.max)};
  }
  Extremes::operator+=(other);
}

Nanos Distribution::percentile(unsigned percent) const {
  std::uint64_t seen = 0;
  for (const auto& [bound, bucket] : std::map(buckets_.begin(), buckets_.end())) {
    seen += bucket.count;
    if (seen * 100 >= count() * percent) return bucket.max;
  }
  return 0;
}

}  // namespace skewless::profile
