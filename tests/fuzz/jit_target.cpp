// Perf maps and jitdump files, read as if they were still growing, and on into labels and the map of code.
#include "core/jit/code_map.h"
#include "core/jit/formats.h"
#include "core/jit/labels.h"
#include "fuzz/targets.h"

namespace skewless::fuzz::jit_files {
namespace {

using namespace std::string_literals;
using jit::JitEntry;

class Follower {
 public:
  explicit Follower(std::string_view file) : file_(file) {}
  std::size_t count() const { return count_; }

  void operator()(const JitEntry& entry) {
    ++count_;
    expect(entry.label.size() <= jit::kLongestJitLabel, "a long label is cut");
    const jit::JitLabel label = jit::parse_jit_label(entry.label);
    if (entry.start + entry.size <= entry.start) return;  // as JitWatcher does
    const auto code = std::make_shared<jit::GeneratedCode>();
    code->start = entry.start;
    code->end = entry.start + entry.size;
    map_.add(code);
    expect(map_.at(entry.start)[0] == code.get(), "the latest code names its address");
    if (entry.line_table == 0) return;
    const std::string_view rest = file_.substr(entry.line_table);
    const std::vector<char> record(rest.begin(),
                                   rest.begin() + std::min<std::size_t>(rest.size(), jit::jitdump_record_size(rest)));
    recording::JitCode described{.start = entry.start, .size = entry.size, .function = label.function};
    jit::read_jitdump_lines({record.data(), record.size()}, label.is_from_v8(), described);
  }

 private:
  std::string_view file_;
  jit::JitCodeMap map_;
  std::size_t count_ = 0;
};

std::size_t parse_perf_map(std::string_view input) {
  Follower follower(input);
  jit::PerfMapParser parser;
  std::size_t position = 0;
  for (const std::size_t written : {input.size() / 3, input.size()}) {
    position += parser.parse(input.substr(position, written - position), std::ref(follower));
    expect(position <= written, "it uses no more than it is given");
  }
  return follower.count();
}

std::size_t parse_jitdump(std::string_view input) {
  Follower follower(input);
  jit::JitdumpParser parser;
  for (const std::size_t written : {input.size() / 3, input.size(), input.size()})
    if (parser.position() < written)
      parser.parse(input.substr(parser.position(), written - parser.position()), std::ref(follower));
  return follower.count();
}

std::vector<std::string> perf_map_seeds() {
  return {"1000 40 JS:*fib /app/main.js:3:14\n1020 80 LazyCompile:~ node:fs:10\n2000 10 Builtin:ArrayPush\n",
          "0x00007f0000001000 0x0000000000000040 int java.lang.String.hashCode()\r\n7f00 8 py::main:/app/a.py\n",
          "3000 20 Ion: work (file:///page.html:12:3)\n3020 9 Baseline: a.js:1:1\n3040 9 Wasm: wasm-function[3]\n",
          "4000 30 instance void [App] App.Program::Main(string[])[OptimizedTier1]\n4040 8 stub<1> Fixup\n"};
}

std::vector<std::string> jitdump_seeds() {
  using Word = std::uint64_t;
  const auto record = [](std::uint32_t kind, const std::string& body) {
    return packed(kind, static_cast<std::uint32_t>(16 + body.size()), Word{1000}) + body;
  };
  const std::string header = packed(0x4A695444U, 1U, 40U, 62U, 0U, 7U, Word{1}, Word{0});
  const std::string lines = record(
      2, packed(Word{0x1000}, Word{2}, Word{0x1040}, 3U, 0U) + "a.js\0"s + packed(Word{0x1044}, 4U, 0U) + "\xff\0"s);
  const std::string load =
      record(0, packed(7U, 7U, Word{0x1000}, Word{0x1000}, Word{8}, Word{1}) + "JS:*f a.js:3:1\0codecode"s);
  const std::string move = record(1, packed(7U, 7U, Word{0x2000}, Word{0x1000}, Word{0x2000}, Word{8}, Word{1}));
  return {header + load, header + lines + load + move + record(3, "")};
}

}  // namespace
}  // namespace skewless::fuzz::jit_files

const skewless::fuzz::Target skewless::fuzz::kPerfMap{"perf-map", jit_files::parse_perf_map, jit_files::perf_map_seeds};
const skewless::fuzz::Target skewless::fuzz::kJitdump{"jitdump", jit_files::parse_jitdump, jit_files::jitdump_seeds};
