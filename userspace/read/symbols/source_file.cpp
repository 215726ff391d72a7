#include "read/symbols/source_file.h"

#include <sys/stat.h>

#include <algorithm>

#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/target_files.h"
#include "core/base/text.h"
#include "read/symbols/symbolize.h"

namespace skewless::symbols {
namespace {

constexpr std::uint64_t kLargestSource = 64 * kMiB;

std::string shown_line(std::string_view line) {
  constexpr std::size_t kTabWidth = 4;
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::string text;
  for (const char c : line) text.append(c == '\t' ? kTabWidth - text.size() % kTabWidth : 1, c == '\t' ? ' ' : c);
  return printable(text);
}

std::optional<SourceFile> source_in(const Fd& fd, const std::string& path) {
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) return std::nullopt;
  SourceFile file{printable(path), status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec};
  const std::string bytes = read_at(fd.get(), 0, std::min(file_size(fd.get()), kLargestSource));
  std::string_view rest = bytes;
  take_prefix(rest, {kByteOrderMark});
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    file.lines.push_back(shown_line(line));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return file;
}

}  // namespace

std::optional<SourceFile> read_source(const std::string& path, const recording::Module& module,
                                      std::span<const std::string> directories) {
  const std::string rooted = path.starts_with('/') ? path : "/" + path;
  for (std::size_t start = 0; start != std::string::npos; start = rooted.find('/', start + 1)) {
    if (rooted.find("/../", start) != std::string::npos) continue;  // it would lead out of the folder
    for (const std::string& directory : directories) {
      const std::string tried = directory + rooted.substr(start);
      if (auto file = source_in(open_regular(tried), tried)) return file;
    }
  }
  return source_in(open_as_target(path, -1, user_of(module)), path);
}

}  // namespace skewless::symbols
