#include "fuzz/targets.h"
#include "read/symbols/source_map.h"

namespace skewless::fuzz::source_map {
namespace {

using symbols::SourceMap;

std::size_t parse(std::string_view input) {
  const auto map =
      SourceMap::parse(input.starts_with("data:") ? symbols::contents_of_data_url(input) : std::string(input));
  if (!map) return 0;
  for (const SourceMap::Segment& segment : map->segments) {
    if (segment.name != SourceMap::kNone) touch(map->names.at(segment.name));
    const SourceMap::Segment* found = map->at(segment.generated);
    if (found == nullptr) continue;
    expect(found->generated == segment.generated, "a segment holds from where it begins");
    touch(map->sources.at(found->source));
  }
  return map->segments.size();
}

std::vector<std::string> seeds() {
  const std::string plain =
      R"({"sourceRoot": "src", "sources": ["a.ts", null], "names": ["f"], "mappings": "AAAA,SAASA,C;;gBCCD"})";
  return {plain, R"({"sections": [{"offset": {"line": 2, "column": 5}, "map": )" + plain + "}]}",
          "data:application/json;base64,eyJzb3VyY2VzIjpbImEiXSwibWFwcGluZ3MiOiJBQUFBIn0=",
          "data:,%7B%22mappings%22:%22A%22%7D"};
}

}  // namespace
}  // namespace skewless::fuzz::source_map

const skewless::fuzz::Target skewless::fuzz::kSourceMap{"source-map", source_map::parse, source_map::seeds};
