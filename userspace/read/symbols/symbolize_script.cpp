// Finds the source map of one script, and applies it to the script's frames.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/text.h"
#include "core/recording/script_urls.h"
#include "read/symbols/source_file.h"
#include "read/symbols/source_map.h"
#include "read/symbols/symbolize_file.h"

namespace skewless::symbols {
namespace {

constexpr std::uint64_t kLargestFile = 256 * kMiB;

bool is_in_identifier(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$'; }

// Code, taken apart from its end. Blanks between its parts are passed over.
class Backwards {
 public:
  explicit Backwards(std::string_view text) : rest_(text) {}
  std::size_t size() const { return rest_.size(); }

  bool take(std::string_view end) {
    trim();
    if (!rest_.ends_with(end)) return false;
    rest_.remove_suffix(end.size());
    return true;
  }
  std::string_view take_identifier() {
    trim();
    const std::string_view all = rest_;
    while (!rest_.empty() && is_in_identifier(rest_.back())) rest_.remove_suffix(1);
    return all.substr(rest_.size());
  }
  // Up to the parenthesis that is open here, and that too.
  std::string_view take_to_open() {
    const std::string_view all = rest_;
    for (int depth = 1; depth > 0 && !rest_.empty(); rest_.remove_suffix(1))
      depth += int{rest_.back() == ')'} - int{rest_.back() == '('};
    return all.substr(rest_.size());
  }

 private:
  void trim() { rest_ = rest_.substr(0, rest_.find_last_not_of(" \t\r\n") + 1); }
  std::string_view rest_;
};

struct GeneratedFunction {
  std::string name;
  SourceMap::Position start;
};

// A script as V8 counts it: a byte for each UTF-16 unit, of which only ASCII is kept.
class GeneratedText {
 public:
  explicit GeneratedText(std::string_view utf8) {
    units_.reserve(utf8.size());
    for (std::size_t at = 0; at < utf8.size(); ++at) {
      const auto byte = static_cast<unsigned char>(utf8[at]);
      if (byte / 64 == 2) continue;
      units_.append(byte >= 0xf0 ? 2 : 1, byte < 0x80 ? utf8[at] : '?');
      if (byte == '\n' || (byte == '\r' && !utf8.substr(at).starts_with("\r\n")) ||
          (byte == 0xe2 && starts_with_any(utf8.substr(at), {"\u2028", "\u2029"})))
        starts_.push_back(units_.size());
    }
    marks_ = utf8.starts_with(kByteOrderMark) ? 1 : 0;
  }

  std::size_t length() const { return units_.size(); }
  // Some of Node's loaders take the byte order mark off.
  bool has_length(std::size_t length) const { return length == units_.size() || length == units_.size() - marks_; }

  bool has_identifier(SourceMap::Position position, std::string_view name) const {
    if (position.line >= starts_.size()) return false;
    std::string_view rest =
        std::string_view(units_).substr(std::min(starts_[position.line] + position.column, units_.size()));
    return take_prefix(rest, {name}) && (rest.empty() || !is_in_identifier(rest.front()));
  }

  // A segment of another build's map often lies beyond its line or in the middle of a word. Tools misplace a few
  // of their own, and some give every character a segment.
  bool fits(const SourceMap& map) const {
    std::size_t misplaced = 0;
    SourceMap::Position last;
    for (const SourceMap::Segment& segment : map.segments) {
      const auto [line, column] = segment.generated;
      const bool is_next_character = std::exchange(last, segment.generated) == SourceMap::Position{line, column - 1};
      if (segment.source == SourceMap::kNone) continue;
      const std::size_t at = line < starts_.size() ? starts_[line] + column + (line == 0 ? marks_ : 0) : SIZE_MAX;
      if (at > (std::size_t{line} + 1 < starts_.size() ? starts_[line + 1] : units_.size()) ||
          (!is_next_character && at > 0 && is_in_identifier(units_[at - 1]) && is_in_identifier(units_[at])))
        ++misplaced;
    }
    return 20 * misplaced <= map.segments.size();
  }

  // For ES2016, TypeScript and esbuild turn an async function into `f(a) { return helper(this, null, function* () {`
  // or `f = (a) => helper(...`. Given where such a generator's parameters begin, this is `f`.
  std::optional<GeneratedFunction> async_function_around(SourceMap::Position start) const {
    constexpr std::size_t kLongestHead = 1024;
    if (start.line >= starts_.size()) return std::nullopt;
    const std::size_t end = std::min(starts_[start.line] + start.column, units_.size());
    const std::size_t from = end - std::min(end, kLongestHead);
    Backwards code(std::string_view(units_).substr(from, end - from));
    if (!code.take("*") || !code.take("function") || !code.take(",")) return std::nullopt;
    std::string_view arguments = code.take_to_open();
    if (!take_prefix(arguments, {"(this,", "(void 0,", "(null,"})) return std::nullopt;
    take_prefix(arguments, {" "});
    if (!starts_with_any(arguments, {"void 0", "null", "arguments", "["})) return std::nullopt;
    if (code.take(")")) {
      code.take_to_open();  // (0, tslib.__awaiter)
    } else {
      do code.take_identifier();
      while (code.take("."));
    }
    const bool is_arrow = code.take("=>");
    if (!is_arrow && !(code.take("return") && code.take("{"))) return std::nullopt;
    const bool has_name_first = !is_arrow && !code.take("=>");
    if ((code.take(")") ? code.take_to_open() : code.take_identifier()).empty()) return std::nullopt;
    const std::size_t at = from + code.size();
    const auto line = std::ranges::upper_bound(starts_, at) - 1;
    std::string_view name = has_name_first ? code.take_identifier() : "";
    if (name.empty() || name == "function") name = code.take("=") || code.take(":") ? code.take_identifier() : "";
    return GeneratedFunction{
        name.empty() ? "(anonymous)" : std::string(name),
        {static_cast<std::uint32_t>(line - starts_.begin()), static_cast<std::uint32_t>(at - *line)}};
  }

 private:
  std::string units_;
  std::vector<std::size_t> starts_{0};
  std::size_t marks_ = 0;
};

// From the last comment that gives one, if only comments follow it.
std::string_view map_url_in(std::string_view script) {
  constexpr std::string_view kKey = " sourceMappingURL=";
  const std::size_t at = script.rfind(kKey);
  if (at == std::string_view::npos || at < 3 || !starts_with_any(script.substr(at - 3), {"//#", "//@", "/*#"}))
    return {};
  const std::string_view rest = script.substr(at + kKey.size());
  const std::size_t end = std::min(rest.find_first_of(" \t\r\n*\"'`"), rest.size());
  const std::size_t next = rest.find_first_not_of(" \t\r\n", end);
  return next == std::string_view::npos || starts_with_any(rest.substr(next), {"//", "/*", "*/"}) ? rest.substr(0, end)
                                                                                                  : "";
}

// A URL of another scheme, such as webpack's, stays a URL.
std::string resolve(const std::string& base, std::string_view url) {
  const bool is_file = url.starts_with("file:");
  if (!is_file && (url.starts_with("data:") || contains(url, "://"))) return recording::without_url_secrets(url);
  return (std::filesystem::path(base).parent_path() /
          (is_file ? path_of_url(url) : percent_decoded(recording::without_url_secrets(url))))
      .lexically_normal();
}

struct FoundMap {
  SourceMap map;
  std::string path;  // to which its sources are relative
  std::optional<GeneratedText> generated;
};

class MapSearch {
 public:
  MapSearch(const SymbolizeJob& job, const SymbolizeOptions& options, const OpenFile& open)
      : job_(job), options_(options), open_(open), path_(path_of_url(job.module.path)) {}

  std::optional<FoundMap> find() {
    for (const std::string& place : places_under(options_.source_directories, path_))
      if (try_script(Place::source_directory, place)) return std::move(found_);
    if (path_.starts_with('/') && try_script(Place::target, path_)) return std::move(found_);
    // A map that was kept without its script cannot be checked against what ran, so it comes last.
    for (const std::string& place : places_under(options_.source_directories, path_))
      if (!open_(Place::source_directory, place) &&
          try_map(read(Place::source_directory, place + ".map"), place + ".map"))
        return std::move(found_);
    // Many packages are published without the maps that they name.
    if (!problem_.empty() && !contains(path_, "/node_modules/"))
      options_.warn(
          printable(fmt::format("{} is shown without its source map: {}. Pass --source-dir DIR, where DIR holds the "
                                "script that ran and its map.",
                                path_, problem_)));
    return std::nullopt;
  }

  bool is_transformed = false;  // in memory, from TypeScript

 private:
  // Where Node only strips the types, it puts blanks in their place and adds the file's name.
  bool was_transformed(std::string_view source) const {
    if (std::ranges::count(Texts{".ts", ".mts", ".cts", ".tsx"}, std::filesystem::path(path_).extension().native()) ==
        0)
      return false;
    const std::size_t length = job_.script.front().script_length;
    const GeneratedText text(source);
    return std::ranges::none_of(std::array{path_, "file://" + path_, job_.module.path},
                                [&](const std::string& name) {
                                  return text.has_length(length - GeneratedText("\n\n//# sourceURL=" + name).length());
                                }) &&
           !text.has_length(length);
  }

  std::optional<std::string> read(Place place, const std::string& path) {
    const Fd file = open_(place, path);
    if (!file) return std::nullopt;
    if (const std::uint64_t size = file_size(file.get()); size <= kLargestFile) return read_at(file.get(), 0, size);
    problem_ = fmt::format("{} is larger than {} MiB", path, kLargestFile / kMiB);
    return std::nullopt;
  }

  bool try_script(Place place, const std::string& path) {
    const std::optional<std::string> script = read(place, path);
    if (!script) return false;
    const std::string_view url = map_url_in(*script);
    const bool is_inline = url.starts_with("data:");
    std::string map_path = is_inline ? path : resolve(path, url.substr(0, url.find_first_of("?#")));
    std::optional<std::string> json;
    if (!url.empty()) json = is_inline ? contents_of_data_url(url) : read(place, map_path);
    if (!url.empty() && !json && problem_.empty()) problem_ = map_path + " is missing or unreadable";
    if (!json) json = read(place, map_path = path + ".map");
    if (!json && place == Place::target) is_transformed = was_transformed(*script);
    if (!json) return false;
    if (!found_.generated.emplace(*script).has_length(job_.script.front().script_length))
      problem_ = path + " has changed since it was loaded";
    else if (try_map(std::move(json), map_path))
      return true;
    found_.generated.reset();
    return false;
  }

  bool try_map(std::optional<std::string> json, const std::string& path) {
    if (!json) return false;
    std::optional<SourceMap> map = SourceMap::parse(std::move(*json));
    if (!map) {
      problem_ = fmt::format("the map in {} is damaged", path);
      return false;
    }
    if (found_.generated && !found_.generated->fits(*map)) {
      problem_ = fmt::format("the map in {} is of another build, as its positions do not fit the script", path);
      return false;
    }
    found_.map = std::move(*map);
    found_.path = path;
    return true;
  }

  const SymbolizeJob& job_;
  const SymbolizeOptions& options_;
  const OpenFile& open_;
  std::string path_;
  FoundMap found_;
  std::string problem_;
};

// V8 has a function begin at its parameters. A minifier's name for it stands a little before those, as in
// `function n(`, `n=async(` or `class n extends m{constructor(`, and the map has the original there.
std::string original_name(const FoundMap& found, const std::string& name, SourceMap::Position start) {
  constexpr std::size_t kMostSegments = 16;
  std::span<const SourceMap::Segment> before = found.map.up_to(start);
  before = before.last(std::min(before.size(), kMostSegments));
  for (auto segment = before.rbegin(); segment != before.rend(); ++segment) {
    const auto [line, column] = segment->generated;
    const bool is_name = found.generated
                             ? segment->generated != start && found.generated->has_identifier(segment->generated, name)
                             : line == start.line && column + name.size() == start.column;
    // A name such as `a.b` is one that V8 has put together.
    if (is_name)
      return segment->name != SourceMap::kNone && !contains(name, ".") ? found.map.names[segment->name] : name;
  }
  return name;
}

recording::SourceFrame original_of(const FoundMap& found, const recording::ScriptCode& code, std::uint32_t line) {
  const recording::SourceFrame& generated = code.function;
  const GeneratedFunction own{generated.function, {generated.line - 1, code.first_column - 1}};
  const auto [name, start] = found.generated ? found.generated->async_function_around(own.start).value_or(own) : own;
  // The code at the top of a bundle belongs to none of its sources.
  const bool is_top = start == SourceMap::Position{};
  const SourceMap::Segment* home = is_top ? nullptr : found.map.at(start);
  const SourceMap::Segment* place = line != 0 ? found.map.at({line - 1, code.column - 1}) : nullptr;
  const auto file_of = [&](const SourceMap::Segment& segment) {
    return resolve(found.path, found.map.sources[segment.source]);
  };

  recording::SourceFrame frame{generated.function, generated.file, line, generated.line};
  if (home != nullptr) frame = {original_name(found, name, start), file_of(*home), 0, home->original.line + 1};
  frame.discriminator = home != nullptr ? home->original.column + 1 : code.first_column;
  if (place != nullptr) {
    frame.declared_file = std::exchange(frame.file, file_of(*place));
    if (frame.declared_file == frame.file) frame.declared_file.clear();
    frame.line = place->original.line + 1;
  }
  return frame;
}

}  // namespace

FileNames name_script(const SymbolizeJob& job, const SymbolizeOptions& options, const OpenFile& open) {
  MapSearch search(job, options, open);
  const std::optional<FoundMap> found = search.find();
  if (!found && search.is_transformed)
    options.warn(
        printable(fmt::format("{} was compiled in memory or has changed, so its lines are not those of the file. Run "
                              "what tsc or esbuild writes, with its source map.",
                              path_of_url(job.module.path))));
  FileNames names;
  for (std::size_t i = 0; i < job.offsets.size(); ++i) {
    const std::uint32_t line = recording::ScriptPosition::at(job.offsets[i]).line;
    const recording::SourceFrame& own = job.script[i].function;
    recording::SourceFrame frame;
    if (found) {
      frame = original_of(*found, job.script[i], line);
    } else if (search.is_transformed) {
      frame = {own.function, own.file + " (compiled)", line, own.line};
      frame.discriminator = job.script[i].first_column;
    }
    const bool is_named = found || search.is_transformed;
    names.of_offset.push_back(names.runs.add(
        is_named ? recording::SymbolStatus::named : recording::SymbolStatus::no_symbol, std::vector{frame}));
  }
  return names;
}

}  // namespace skewless::symbols
