#include "core/base/sink.h"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <string>

#include "core/base/error.h"
#include "core/base/units.h"

namespace skewless {

void gzip(const Sink& sink, const std::function<void(const Sink&)>& produce) {
  constexpr int kLevel = 1;  // the user waits for it
  constexpr int kGzipWrapper = 16;
  z_stream stream{};
  if (deflateInit2(&stream, kLevel, Z_DEFLATED, MAX_WBITS + kGzipWrapper, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    fail("cannot compress: out of memory.");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  std::string buffer(64 * kKiB, '\0');
  const auto compress = [&](std::string_view bytes, int flush) {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream.avail_out = static_cast<uInt>(buffer.size());
      deflate(&stream, flush);
      if (stream.avail_out < buffer.size()) sink({buffer.data(), buffer.size() - stream.avail_out});
    } while (stream.avail_out == 0);
  };
  produce([&](std::string_view bytes) { compress(bytes, Z_NO_FLUSH); });
  compress({}, Z_FINISH);
}

}  // namespace skewless
