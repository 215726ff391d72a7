// What a perf.data says of its events, its machine and its files. The format is described in Linux's
// tools/perf/Documentation/perf.data-file-format.txt.
#pragma once

#include <linux/perf_event.h>

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/base/units.h"
#include "core/elf/bytes.h"
#include "core/process/perf_records.h"
#include "core/unwind/cursor.h"

namespace skewless::importing {

using process::Damage;

inline constexpr std::string_view kMagic = "PERFILE2";
inline constexpr std::string_view kSwappedMagic = "2ELIFREP";
inline constexpr std::string_view kFirstMagic = "PERFFILE";

// The records that perf itself adds to the kernel's.
enum ToolRecord : std::uint32_t {
  kAttributesRecord = 64,
  kTracingDataRecord = 66,
  kBuildIdRecord = 67,
  kHardwareTraceRecord = 71,
  kFeatureRecord = 80,
  kCompressedRecord = 81,
  kPaddedCompressedRecord = 83,
};

inline perf_event_header take_header(unwind::Cursor& in) {
  return elf::load<perf_event_header>(in.take(sizeof(perf_event_header)), 0);
}

struct PerfEvent {
  perf_event_attr attributes{};
  std::string name;

  bool has(std::uint64_t sample_field) const { return process::has(attributes, sample_field); }
  bool is_clock() const;  // its period is in nanoseconds
  bool is_cycles() const;
};

struct PerfHeader {
  FileOffset data_start = 0;
  FileOffset data_end = 0;
  bool finished = true;  // false if perf was killed, or the file was cut
  bool split_into_files = false;
  Nanos modified_unix = 0;

  std::vector<PerfEvent> events;
  std::unordered_map<std::uint64_t, std::size_t> event_of_id;
  std::map<std::string, std::string> build_ids;  // raw bytes, by path

  // These are at the end of the file, so one that is not finished lacks them.
  std::string host;
  std::string kernel;
  std::string architecture;
  std::string cpu_model;
  std::uint32_t cpu_count = 0;
  std::vector<std::string> command;

  // Takes in a record that holds a part of the header, and passes over any other.
  void absorb(std::string_view record);
};

// Throws, calling the file `name`, if it is of a kind that cannot be read.
PerfHeader read_header(int fd, const std::string& name);

}  // namespace skewless::importing
