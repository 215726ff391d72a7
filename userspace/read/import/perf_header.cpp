#include "read/import/perf_header.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "core/base/clock.h"
#include "core/base/files.h"

namespace skewless::importing {
namespace {

constexpr std::size_t kMostEvents = 4096;
constexpr std::size_t kMostEventIds = 1 << 20;
constexpr std::size_t kMostBuildIds = 1 << 17;
constexpr std::size_t kMostCommandWords = 4096;
constexpr std::size_t kLongestText = 4096;
constexpr std::uint64_t kLargestSection = 16 * kMiB;
constexpr std::uint64_t kPipedHeaderBytes = 16;

struct Section {
  FileOffset offset;
  std::uint64_t size;
};

struct FileHeader {
  std::array<char, 8> magic;
  std::uint64_t size;
  std::uint64_t event_bytes;
  Section events;
  Section data;
  Section unused;
  std::array<std::uint64_t, 4> features;  // a bit for each section after the data
};

enum Feature : std::uint8_t {
  kBuildIds = 2,
  kHost = 3,
  kKernel = 4,
  kArchitecture = 6,
  kCpuCount = 7,
  kCpuModel = 8,
  kCommand = 11,
  kEventNames = 12,
  kDirectory = 24,
};

std::string read_section(int fd, Section section, std::uint64_t most = kLargestSection) {
  return section.offset > file_size(fd) ? "" : read_at(fd, section.offset, std::min(section.size, most));
}

std::string before_nul(std::string_view padded) {
  return std::string(padded.substr(0, std::min(padded.find('\0'), kLongestText)));
}

std::string take_string(unwind::Cursor& in) { return before_nul(in.take(in.fixed<std::uint32_t>())); }

// For a file that has lost its names.
std::string name_by_number(const PerfEvent& event) {
  if (event.is_clock()) return event.attributes.config == PERF_COUNT_SW_CPU_CLOCK ? "cpu-clock" : "task-clock";
  if (event.is_cycles()) return "cycles";
  return fmt::format("{}:{:#x}", event.attributes.type, event.attributes.config);
}

void add_event(PerfHeader& header, std::string_view attributes, std::string_view ids) {
  if (header.events.size() == kMostEvents || attributes.size() < PERF_ATTR_SIZE_VER0) return;
  PerfEvent& event = header.events.emplace_back();
  std::memcpy(&event.attributes, attributes.data(), std::min(attributes.size(), sizeof event.attributes));
  event.name = name_by_number(event);
  for (unwind::Cursor in(ids); !in.empty() && header.event_of_id.size() < kMostEventIds;)
    header.event_of_id.emplace(in.fixed<std::uint64_t>(), header.events.size() - 1);
}

void add_build_id(PerfHeader& header, std::string_view record) {
  constexpr std::uint16_t kHasSize = 1 << 15;
  constexpr std::size_t kLongest = 20, kMd5 = 16;
  unwind::Cursor in(record);
  const std::uint16_t misc = take_header(in).misc;
  in.take(sizeof(Pid));
  std::string_view id = in.take(kLongest);
  const std::size_t size = in.byte();
  in.take(3);
  const unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
  const bool of_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
  if (in.failed() || of_guest || header.build_ids.size() == kMostBuildIds) return;
  if ((misc & kHasSize) != 0)
    id = id.substr(0, size);
  else if (id.find_first_not_of('\0', kMd5) == std::string_view::npos)
    id = id.substr(0, kMd5);
  header.build_ids.emplace(before_nul(in.rest()), id);
}

void add_event_names(PerfHeader& header, unwind::Cursor& in) {
  const std::size_t count = std::min<std::size_t>(in.fixed<std::uint32_t>(), header.events.size());
  const auto attribute_bytes = in.fixed<std::uint32_t>();
  for (std::size_t i = 0; i < count; ++i) {
    in.take(attribute_bytes);
    const std::uint64_t ids = in.fixed<std::uint32_t>();
    if (std::string name = take_string(in); !name.empty()) header.events[i].name = std::move(name);
    in.take(ids * sizeof(std::uint64_t));
  }
}

void add_feature(PerfHeader& header, std::uint64_t feature, std::string_view bytes) {
  unwind::Cursor in(bytes);
  switch (feature) {
    case kBuildIds:
      while (!in.empty())
        add_build_id(header, in.take(std::max<std::size_t>(elf::load<perf_event_header>(in.rest(), 0).size, 1)));
      break;
    case kHost: header.host = take_string(in); break;
    case kKernel: header.kernel = take_string(in); break;
    case kArchitecture: header.architecture = take_string(in); break;
    case kCpuCount: header.cpu_count = elf::load<std::uint32_t>(bytes, 4); break;  // those online
    case kCpuModel: header.cpu_model = take_string(in); break;
    case kCommand:
      in.fixed<std::uint32_t>();
      while (!in.empty() && header.command.size() < kMostCommandWords) header.command.push_back(take_string(in));
      break;
    case kEventNames: add_event_names(header, in); break;
    default: break;
  }
}

void read_events(int fd, const FileHeader& file, PerfHeader& header) {
  if (file.event_bytes <= sizeof(Section)) return;
  const std::string table = read_section(fd, file.events);
  std::uint64_t id_bytes_left = kMostEventIds * sizeof(std::uint64_t);
  for (unwind::Cursor in(table); in.rest().size() >= file.event_bytes && header.events.size() < kMostEvents;) {
    const std::string_view attributes = in.take(file.event_bytes - sizeof(Section));
    const std::string ids = read_section(fd, elf::load<Section>(in.take(sizeof(Section)), 0), id_bytes_left);
    id_bytes_left -= ids.size();
    add_event(header, attributes, ids);
  }
}

void read_features(int fd, const FileHeader& file, PerfHeader& header) {
  FileOffset entry = header.data_end;
  for (std::size_t feature = 0; feature < 64 * file.features.size(); ++feature) {
    if ((file.features[feature / 64] >> feature % 64 & 1) == 0) continue;
    const std::string place = read_at(fd, std::exchange(entry, entry + sizeof(Section)), sizeof(Section));
    const auto section = elf::load<Section>(place, 0);
    const std::uint64_t size = file_size(fd);
    if (place.size() < sizeof section || section.offset > size || section.size > size - section.offset)
      header.finished = false;
    else if (feature <= kEventNames)
      add_feature(header, feature, read_section(fd, section));
  }
}

}  // namespace

bool PerfEvent::is_clock() const {
  return attributes.type == PERF_TYPE_SOFTWARE &&
         (attributes.config == PERF_COUNT_SW_CPU_CLOCK || attributes.config == PERF_COUNT_SW_TASK_CLOCK);
}

// The upper half of `config` names the kind of core, on a machine that has several.
bool PerfEvent::is_cycles() const {
  return attributes.type == PERF_TYPE_HARDWARE && (attributes.config & UINT32_MAX) == PERF_COUNT_HW_CPU_CYCLES;
}

void PerfHeader::absorb(std::string_view record) {
  unwind::Cursor in(record);
  const std::uint32_t type = take_header(in).type;
  if (type == kAttributesRecord) {
    const std::string_view attributes = in.take(elf::load<std::uint32_t>(in.rest(), offsetof(perf_event_attr, size)));
    add_event(*this, attributes, in.rest());
  } else if (type == kFeatureRecord) {
    const auto feature = in.fixed<std::uint64_t>();
    add_feature(*this, feature, in.rest());
  } else if (type == kBuildIdRecord) {
    add_build_id(*this, record);
  }
}

PerfHeader read_header(int fd, const std::string& name) {
  const std::string bytes = read_at(fd, 0, sizeof(FileHeader));
  if (bytes.starts_with(kSwappedMagic)) fail("cannot read {}: it is a perf.data from a big-endian machine.", name);
  if (!bytes.starts_with(kMagic)) fail("cannot read {}: it is a perf.data from before Linux 3.4. Record again.", name);

  struct stat status {};
  check(fstat(fd, &status), "read " + name);
  const auto size = static_cast<std::uint64_t>(status.st_size);
  PerfHeader header{.data_end = size, .modified_unix = to_nanos(status.st_mtim)};
  if (elf::load<std::uint64_t>(bytes, offsetof(FileHeader, size)) == kPipedHeaderBytes) {
    header.data_start = kPipedHeaderBytes;  // the rest of the header comes as records
    return header;
  }

  const auto file = elf::load<FileHeader>(bytes, 0);
  read_events(fd, file, header);
  if (header.events.empty()) fail("cannot read {}: it is cut short or damaged in its header. Record again.", name);
  header.split_into_files = (file.features[0] >> kDirectory & 1) != 0;
  header.data_start = std::min(file.data.offset, size);
  // perf writes the size of the data last.
  header.finished = file.data.size != 0 && file.data.size <= size - header.data_start;
  if (!header.finished) return header;
  header.data_end = header.data_start + file.data.size;
  read_features(fd, file, header);
  return header;
}

}  // namespace skewless::importing
