#include "read/symbols/source_file.h"

#include <sys/stat.h>

#include <algorithm>

#include "core/base/clock.h"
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
  SourceFile file{printable(path), to_nanos(status.st_mtim)};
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

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '%' && at + 2 < text.size();
    const auto byte = is_escape ? parse_number<std::uint8_t>(text.substr(at + 1, 2), 16) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return decoded;
}

std::string path_of_url(std::string_view url) {
  if (!take_prefix(url, {"file://localhost", "file://", "file:"})) return std::string(url);
  return percent_decoded(url.substr(0, url.find_first_of("?#")));
}

std::vector<std::string> places_under(std::span<const std::string> directories, const std::string& path) {
  std::vector<std::string> places;
  const std::string rooted = path.starts_with('/') ? path : "/" + path;
  for (std::size_t start = 0; start != std::string::npos; start = rooted.find('/', start + 1)) {
    if (rooted.find("/../", start) != std::string::npos) continue;  // it would lead out of the folder
    for (const std::string& directory : directories) places.push_back(directory + rooted.substr(start));
  }
  return places;
}

std::optional<SourceFile> read_source(std::string_view path, const recording::Module& module,
                                      std::span<const std::string> directories) {
  const std::string wanted = path_of_url(path);
  for (const std::string& place : places_under(directories, wanted))
    if (auto file = source_in(open_regular(place), place)) return file;
  return source_in(open_as_target(wanted, -1, user_of(module)), wanted);
}

}  // namespace skewless::symbols
