// The parsers that we wrote, each behind a function that takes any bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace skewless::fuzz {

struct Target {
  const char* name;
  // Gives how many things it found. It throws, or a sanitizer ends it, only where the parser is at fault.
  std::size_t (*parse)(std::string_view input);
  // Sound inputs to start from, in each of which it finds something.
  std::vector<std::string> (*seeds)();
};

extern const Target kRecording, kCfi, kMachineCode, kPerfMap, kJitdump, kMarkers, kGopclntab, kPerfData, kScriptCode,
    kScriptFrames, kV8Heap, kHotSpotFrames, kHotSpotTables, kSourceMap;
std::span<const Target* const> targets();

// Throws if a parser has broken a promise of its header.
void expect(bool condition, const char* promise);

// Reads every byte, so that a view of the wrong memory is caught.
void touch(std::string_view bytes);

// These values, one after another, as they lie in memory.
template <typename... Values>
std::string packed(const Values&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

// An ELF file with code at kCodeAddress, and one section, which is loaded at kSectionAddress and ends the file.
inline constexpr std::uint64_t kCodeAddress = 0x1000;
inline constexpr std::uint64_t kSectionAddress = 0x4000;
std::string elf_around(std::string_view section_name, std::string_view contents, std::uint16_t machine);

}  // namespace skewless::fuzz
