#include "core/base/sink.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"

namespace skewless {
namespace {

// Blocks that were compressed apart and end on a byte follow one another as one stream.
std::string deflated(const std::string& block, bool is_last) {
  constexpr int kLevel = 1;  // the user waits for it
  z_stream stream{};
  if (deflateInit2(&stream, kLevel, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    fail("cannot compress: out of memory.");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  constexpr std::size_t kRoomForFlush = 16;
  std::string packed(deflateBound(&stream, block.size()) + kRoomForFlush, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(block.data());
  stream.avail_in = static_cast<uInt>(block.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, is_last ? Z_FINISH : Z_SYNC_FLUSH);
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace

void gzip(const Sink& sink, const std::function<void(const Sink&)>& produce) {
  constexpr std::size_t kBlockSize = kMiB / 2;
  const std::size_t most_at_once = std::min(std::thread::hardware_concurrency(), 8U);
  std::deque<std::future<std::string>> under_way;
  const auto write_down_to = [&](std::size_t count) {
    for (; under_way.size() > count; under_way.pop_front()) sink(under_way.front().get());
  };
  std::string block;
  std::array<std::uint32_t, 2> checksum_and_size{};

  sink({"\x1f\x8b\x08\0\0\0\0\0\x04\x03", 10});  // RFC 1952: deflate, no name or time, the fastest level, Unix
  produce([&](std::string_view bytes) {
    if (bytes.empty()) return;
    checksum_and_size[0] = libdeflate_crc32(checksum_and_size[0], bytes.data(), bytes.size());
    checksum_and_size[1] += static_cast<std::uint32_t>(bytes.size());
    while (block.size() + bytes.size() >= kBlockSize) {
      const std::size_t room = kBlockSize - block.size();
      block += bytes.substr(0, room);
      bytes.remove_prefix(room);
      write_down_to(most_at_once);
      under_way.push_back(std::async(deflated, std::exchange(block, {}), false));
      block.reserve(kBlockSize);
    }
    block += bytes;
  });
  const std::string last = deflated(block, true);
  write_down_to(0);
  sink(last);
  sink({reinterpret_cast<const char*>(checksum_and_size.data()), sizeof checksum_and_size});
}

}  // namespace skewless
