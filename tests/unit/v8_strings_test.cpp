#include <doctest/doctest.h>

#include <cstring>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/v8/heap.h"
#include "core/elf/bytes.h"

namespace skewless::test::v8_strings_test {
namespace {

TEST_CASE("a V8 string that was in two pieces is read from the flat one to which it has been moved") {
  constexpr Address kBase = 0x100000, kFlatMap = kBase + 1, kScriptMap = kBase + 65, kScript = kBase + 129;
  constexpr Address kMoved = kBase + 257, kFlat = kBase + 321;
  constexpr std::string_view kText = "a\nbc\nd";
  runtimes::v8::Build build{.script_source = 8, .script_first_line = 24};
  build.layout = {.first_non_string_type = 128,
                  .script_type = 170,
                  .map_type = 12,
                  .script_name = 16,
                  .script_id = 32,
                  .string_length = 12,
                  .string_data = 16,
                  .string_first = 16,
                  .string_second = 24};
  std::string memory(512, '\0');
  const auto put = [&](Address object, std::size_t offset, std::uint64_t word) {
    std::memcpy(&memory.at(object - 1 - kBase + offset), &word, sizeof word);
  };
  put(kFlatMap, 12, V8_ONE_BYTE_STRING);
  put(kScriptMap, 12, build.layout.script_type);
  put(kScript, 0, kScriptMap);
  put(kScript, build.script_source, kMoved);
  put(kScript, build.layout.script_name, kMoved);
  put(kMoved, 0, kFlat - 1);
  put(kMoved, build.layout.string_first, kFlat);
  put(kFlat, 0, kFlatMap);
  for (const Address string : {kMoved, kFlat}) put(string, 8, kText.size() << 32);
  memory.replace(kFlat - 1 - kBase + build.layout.string_data, kText.size(), kText);
  const auto read = [&](Address address, std::size_t bytes) {
    return std::string(elf::bytes_from(memory, address - kBase).substr(0, bytes));
  };

  const auto lines = runtimes::v8::Heap(build, read).read_script(kScript, 0);
  REQUIRE(lines);
  CHECK(lines->name == kText);
  CHECK(lines->starts == std::vector<std::uint32_t>{2, 5});

  const auto reader = std::make_unique<runtimes::HostReader>();
  reader->layout = runtimes::to_script_layout(build.layout);
  reader->read_through(read);
  REQUIRE(v8_find_text(reader.get(), kMoved, SKL_CODE_NAME) == 1);
  CHECK(read(reader->parts[SKL_CODE_NAME].address, kText.size()) == kText);
}

}  // namespace
}  // namespace skewless::test::v8_strings_test
