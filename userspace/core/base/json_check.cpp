#include "core/base/json_check.h"

#include <rapidjson/filereadstream.h>
#include <rapidjson/reader.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cstdio>
#include <memory>
#include <vector>

#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless {

std::optional<std::uint64_t> checked_json_bytes(int fd) {
  check(lseek(fd, 0, SEEK_SET), "read the profile");
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> gzipped(gzdopen(check(dup(fd), "read the profile"), "r"), gzclose);
  const cookie_io_functions_t unpacking{.read = [](void* file, char* into, std::size_t size) -> ssize_t {
    return gzread(static_cast<gzFile>(file), into, static_cast<unsigned>(size));
  }};
  const std::unique_ptr<FILE, int (*)(FILE*)> plain(gzipped ? fopencookie(gzipped.get(), "r", unpacking) : nullptr,
                                                    fclose);
  if (!plain) throw std::bad_alloc();

  std::vector<char> buffer(64 * kKiB);
  rapidjson::FileReadStream stream(plain.get(), buffer.data(), buffer.size());
  rapidjson::BaseReaderHandler<> ignored;
  const bool parsed = !rapidjson::Reader().Parse<rapidjson::kParseIterativeFlag>(stream, ignored).IsError();
  int damage = Z_OK;
  gzerror(gzipped.get(), &damage);
  return parsed && damage == Z_OK ? std::optional(stream.Tell()) : std::nullopt;
}

}  // namespace skewless
