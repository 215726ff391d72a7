// Version 2 of the file that GCC's -fauto-profile reads: a table of names, then the functions, then no modules.
#include "read/formats/writers.h"

#include "read/formats/source_counts.h"

namespace skewless::formats {
namespace {

constexpr std::uint32_t kMagic = 0x67636461, kVersion = 2;
constexpr std::uint32_t kNames = 0xaa000000, kFunctions = 0xac000000, kModules = 0xae000000;

// In this machine's order of bytes, which the magic number tells.
template <typename... Numbers>
void add_words(std::string& bytes, Numbers... numbers) {
  for (const std::uint32_t word : {static_cast<std::uint32_t>(numbers)...})
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

void add_long(std::string& bytes, std::uint64_t number) { add_words(bytes, number, number >> 32); }

struct Encoder {
  std::map<std::string, std::size_t> indexes;
  std::string names;
  std::string functions;

  std::size_t index_of(const std::string& name) {
    const auto [found, is_new] = indexes.try_emplace(name, indexes.size());
    if (!is_new) return found->second;
    add_words(names, name.size() + 1);
    names.append(name).push_back('\0');
    return found->second;
  }

  void add_body(const std::string& name, const SourceBody& body) {
    add_words(functions, index_of(name), body.lines.size(), body.inlined.size());
    for (const auto& [place, line] : body.lines) {
      add_words(functions, place.line << 16, line.callees.size());
      add_long(functions, whole_count(line.count));
      for (const auto& [callee, count] : line.callees) {
        add_words(functions, 0);  // a kind of histogram, which is not read
        add_long(functions, index_of(callee));
        add_long(functions, whole_count(count));
      }
    }
    for (const auto& [call, callee] : body.inlined) {
      add_words(functions, call.first.line << 16);
      add_body(call.second, callee);
    }
  }
};

}  // namespace

std::string write_gcc_samples(const profile::Profile& profile, const Options& options, const Sink& sink) {
  const SourceCounts counts = source_counts_of(profile, options, Compiler::gcc);
  Encoder encoder;
  encoder.index_of("");  // GCC takes the first for none
  for (const auto& [name, body] : counts.functions) {
    add_long(encoder.functions, whole_count(body.entries));
    encoder.add_body(name, body);
  }
  // A section has a tag, a length that is not read, and a count.
  std::string bytes;
  add_words(bytes, kMagic, kVersion, 0, kNames, 0, encoder.indexes.size());
  bytes += encoder.names;
  add_words(bytes, kFunctions, 0, counts.functions.size());
  bytes += encoder.functions;
  add_words(bytes, kModules, 0, 0);
  sink(bytes);
  return counts.warning;
}

}  // namespace skewless::formats
