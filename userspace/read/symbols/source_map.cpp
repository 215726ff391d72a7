#include "read/symbols/source_map.h"

#include <rapidjson/document.h>

#include <algorithm>
#include <array>
#include <boost/beast/core/detail/base64.hpp>

#include "core/base/strings.h"
#include "read/symbols/source_file.h"

namespace skewless::symbols {
namespace {

namespace base64 = boost::beast::detail::base64;

constexpr std::size_t kLongestText = 4096;

const rapidjson::Value& member(const rapidjson::Value& object, const char* name) {
  static const rapidjson::Value null;
  if (!object.IsObject()) return null;
  const auto found = object.FindMember(name);
  return found != object.MemberEnd() ? found->value : null;
}

std::string_view text_of(const rapidjson::Value& value) {
  return value.IsString() ? std::string_view(value.GetString(), value.GetStringLength()) : "";
}

// Five bits to a digit, the lowest first, and the sign in the lowest bit of all.
std::optional<std::int64_t> take_number(std::string_view& digits) {
  std::int64_t bits = 0;
  for (int shift = 0; shift < 35 && !digits.empty(); shift += 5) {
    const signed char digit = base64::get_inverse()[static_cast<unsigned char>(digits.front())];
    if (digit < 0) break;
    digits.remove_prefix(1);
    bits |= std::int64_t{digit & 31} << shift;
    if (digit < 32) return bits % 2 != 0 ? -(bits / 2) : bits / 2;
  }
  return std::nullopt;
}

void add_texts(const rapidjson::Value& list, std::string_view root, std::vector<std::string>& texts) {
  if (!list.IsArray()) return;
  const std::string prefix =
      std::string(root.substr(0, kLongestText)) + (root.empty() || root.ends_with('/') ? "" : "/");
  for (const rapidjson::Value& each : list.GetArray()) {
    const std::string_view text = text_of(each).substr(0, kLongestText);
    texts.push_back((text.empty() || text.starts_with('/') || contains(text, "://") ? "" : prefix) + std::string(text));
  }
}

// Adds the map of the code that begins at `start`.
bool add_section(const rapidjson::Value& json, SourceMap::Position start, SourceMap& map) {
  enum Field : std::uint8_t { kColumn, kSource, kLine, kSourceColumn, kName, kFields };
  if (!member(json, "mappings").IsString()) return false;
  const std::size_t first_source = map.sources.size(), first_name = map.names.size();
  add_texts(member(json, "sources"), text_of(member(json, "sourceRoot")), map.sources);
  add_texts(member(json, "names"), "", map.names);

  // Each number is a difference from the same field before.
  std::array<std::int64_t, kFields> fields{start.column};
  const auto field = [&](Field which, std::size_t plus = 0) {
    return static_cast<std::uint32_t>(static_cast<std::size_t>(fields[which]) + plus);
  };
  for (std::string_view rest = text_of(member(json, "mappings")); !rest.empty();) {
    if (take_prefix(rest, {","})) continue;
    if (take_prefix(rest, {";"})) {
      ++start.line;
      fields[kColumn] = 0;
      continue;
    }
    std::size_t count = 0;
    for (; !rest.empty() && rest.front() != ',' && rest.front() != ';'; ++count) {
      const std::optional<std::int64_t> step = take_number(rest);
      if (!step || count == kFields) return false;
      fields[count] += *step;
      if (fields[count] < 0 || fields[count] >= INT32_MAX) return false;
    }
    SourceMap::Segment& segment = map.segments.emplace_back(SourceMap::Segment{{start.line, field(kColumn)}});
    if (count == 1) continue;
    if (count <= kSourceColumn || field(kSource, first_source) >= map.sources.size()) return false;
    if (!map.sources[field(kSource, first_source)].empty()) segment.source = field(kSource, first_source);
    segment.original = {field(kLine), field(kSourceColumn)};
    if (count > kName && field(kName, first_name) < map.names.size()) segment.name = field(kName, first_name);
  }
  return true;
}

}  // namespace

std::optional<SourceMap> SourceMap::parse(std::string json) {
  // A byte order mark may come first, or a line that keeps a browser from running the file.
  const std::size_t start = json.find('{', json.starts_with(")]}") ? json.find('\n') : 0);
  if (start == std::string::npos) return std::nullopt;
  rapidjson::Document document;
  if (document.ParseInsitu<rapidjson::kParseIterativeFlag>(&json[start]).HasParseError()) return std::nullopt;
  SourceMap map;
  if (const rapidjson::Value& sections = member(document, "sections"); sections.IsArray()) {
    for (const rapidjson::Value& section : sections.GetArray()) {
      const rapidjson::Value &line = member(member(section, "offset"), "line"),
                             &column = member(member(section, "offset"), "column");
      if (!line.IsUint() || !column.IsUint() ||
          !add_section(member(section, "map"), {line.GetUint(), column.GetUint()}, map))
        return std::nullopt;
    }
  } else if (!add_section(document, {}, map)) {
    return std::nullopt;
  }
  if (!std::ranges::is_sorted(map.segments, {}, &Segment::generated))
    std::ranges::stable_sort(map.segments, {}, &Segment::generated);
  return map;
}

std::span<const SourceMap::Segment> SourceMap::up_to(Position position) const {
  return {segments.begin(), std::ranges::upper_bound(segments, position, {}, &Segment::generated)};
}

const SourceMap::Segment* SourceMap::at(Position position) const {
  const std::span<const Segment> before = up_to(position);
  return !before.empty() && before.back().generated.line == position.line && before.back().source != kNone
             ? &before.back()
             : nullptr;
}

std::string contents_of_data_url(std::string_view url) {
  const std::string_view type = url.substr(0, url.find(',')), data = url.substr(std::min(type.size() + 1, url.size()));
  if (!type.ends_with(";base64")) return percent_decoded(data);
  std::string bytes(base64::decoded_size(data.size() + 3), '\0');
  bytes.resize(base64::decode(bytes.data(), data.data(), data.size()).first);
  return bytes;
}

}  // namespace skewless::symbols
