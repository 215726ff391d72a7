#include "read/import/perf_data.h"

#include <fcntl.h>

#include "core/base/files.h"
#include "read/import/perf_header.h"

namespace skewless::importing {
namespace {

[[noreturn]] void fail_to_keep(const std::string& name) {
  fail("cannot convert {} in a temporary file: {}. Set TMPDIR to a folder that has room.", name, reason(errno));
}

}  // namespace

std::shared_ptr<Fd> open_kallsyms() { return std::make_shared<Fd>(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC)); }

bool is_perf_data(int fd) {
  const std::string magic = read_at(fd, 0, kMagic.size());
  return magic == kMagic || magic == kSwappedMagic || magic == kFirstMagic;
}

Fd convert_perf_data(int fd, const std::string& name, const Options& options, symbols::SymbolizeOptions symbolize) {
  if (symbolize.progress) symbolize.progress("reading " + name);
  Fd converted = temporary_file();
  if (!converted) fail_to_keep(name);
  const FilesFoundElsewhere held = write_recording(fd, name, options, symbolize, [&](std::string_view chunk) {
    if (!write_all(converted.get(), chunk)) fail_to_keep(name);
  });
  symbolize.held = [&](recording::ModuleId id) {
    return symbols::HeldFile{.file = held.contains(id) ? held.at(id).get() : -1};
  };
  symbols::append_names(converted.get(), symbolize);
  return converted;
}

}  // namespace skewless::importing
