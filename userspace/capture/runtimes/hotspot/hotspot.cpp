// The HotSpot JVM. bpf/runtimes/hotspot.h reads its frames.
#include <fmt/format.h>

#include <algorithm>

#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/hotspot/tables.h"
#include "core/elf/bytes.h"
#include "core/scripts/script_code.h"
#include "hotspot_reader.skel.h"
// After host_reader.h, which supplies what it calls.
#include "runtimes/hotspot.h"

namespace skewless::runtimes::hotspot {
namespace {

std::optional<Attachment> attach(const elf::ElfFile& file, Address bias, const ReadMemory& read) {
  const GElf_Shdr text = file.section(".text").value_or(elf::ElfFile::Section{}).header;
  return describe(variables_of(file, bias), text.sh_addr + text.sh_size, read);
}

// Each entry moves the position and the line on: in one byte, or after 0xff in two signed numbers.
LineTable decode_lines(const RawCode& code) {
  std::string_view rest = code.parts[SKL_CODE_LINES];
  const auto take_signed = [&] {
    std::uint64_t bytes = 0;
    rest.copy(reinterpret_cast<char*>(&bytes), sizeof bytes);
    __u64 length = 0;
    const std::uint32_t number = hotspot_number(bytes, code.version, &length);
    rest = elf::bytes_from(rest, length);
    return number >> 1 ^ -(number & 1);
  };
  LineTable entries;
  for (LineChange entry{}; !rest.empty() && rest.front() != 0; entries.push_back(entry)) {
    const auto byte = static_cast<std::uint8_t>(rest.front());
    rest.remove_prefix(1);
    entry.position += byte == 0xff ? take_signed() : byte >> 3U;
    entry.line += byte == 0xff ? take_signed() : byte & 7U;
  }
  std::ranges::stable_sort(entries, {}, &LineChange::position);
  LineTable table;
  for (const LineChange& entry : entries) add_line(table, entry.position, entry.line);
  return table;
}

// A class file encodes each half of a surrogate pair by itself.
std::string from_modified_utf8(std::string_view bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size();) {
    const auto six = elf::load<std::array<std::uint8_t, 6>>(bytes, at);
    if (six[0] != 0xed || six[1] >> 4 != 0xa || six[3] != 0xed || six[4] >> 4 != 0xb) {
      text += bytes[at++];
      continue;
    }
    const std::uint32_t character =
        0x10000 + ((six[1] & 15U) << 16 | (six[2] & 63U) << 10 | (six[4] & 15U) << 6 | (six[5] & 63U));
    text += to_utf8({reinterpret_cast<const char*>(&character), sizeof character}, sizeof character);
    at += six.size();
  }
  return text;
}

// The name of a hidden class, such as a lambda's, ends in its address, which differs from run to run.
std::string class_name(std::string_view internal) {
  std::string name(internal.substr(0, internal.rfind("+0x")));
  std::ranges::replace(name, '/', '.');
  return name;
}

// From "(I[Ljava/lang/String;)V", "int" and "java.lang.String[]".
std::vector<std::string> parameters_of(std::string_view signature) {
  constexpr std::string_view kLetters = "BCDFIJSZ";
  constexpr std::array kPrimitives{"byte", "char", "double", "float", "int", "long", "short", "boolean"};
  std::vector<std::string> types;
  std::string brackets;
  for (std::size_t at = 1; at < signature.size() && signature[at] != ')'; ++at) {
    if (signature[at] == '[') {
      brackets += "[]";
    } else if (const std::size_t primitive = kLetters.find(signature[at]); primitive != std::string_view::npos) {
      types.push_back(kPrimitives.at(primitive) + std::exchange(brackets, ""));
    } else {
      const std::string_view name = signature.substr(at + 1, signature.find(';', at) - at - 1);
      types.push_back(class_name(name) + std::exchange(brackets, ""));
      at += name.size() + 1;
    }
  }
  return types;
}

// Methods are named as the JVM names them in a perf map. A file has its package's folders.
void name_code(const RawCode& raw, ScriptCode& code) {
  if (raw.version == HOTSPOT_STUB) {
    code.is_stub = true;
    return;
  }
  const std::string_view holder = raw.parts[SKL_CODE_SCOPE], file = raw.parts[SKL_CODE_FILE];
  code.function.function = from_modified_utf8(fmt::format("{}.{}({})", class_name(holder), raw.parts[SKL_CODE_NAME],
                                                          fmt::join(parameters_of(raw.parts[SKL_CODE_INDEX]), ", ")));
  if (!file.empty())
    code.function.file = from_modified_utf8(fmt::format("{}{}", holder.substr(0, holder.rfind('/') + 1), file));
  code.function.line = code.line_at(0);
}

}  // namespace

std::string type_name(std::string_view internal) {
  const std::vector<std::string> array = parameters_of(fmt::format("({})", internal));
  return from_modified_utf8(internal.starts_with('[') && !array.empty() ? array.front() : class_name(internal));
}

}  // namespace skewless::runtimes::hotspot

const skewless::runtimes::InterpreterKind skewless::runtimes::kHotSpot{.name = "Java",
                                                                       .language = recording::Language::java,
                                                                       .command = "java",
                                                                       .exported_symbol = "AsyncGetCallTrace",
                                                                       .inspect = nullptr,
                                                                       .decode_lines = hotspot::decode_lines,
                                                                       .top_level_name = "[stub]",
                                                                       .object = hotspot_reader__elf_bytes,
                                                                       .begin = hotspot_begin,
                                                                       .step = hotspot_step,
                                                                       .attach = hotspot::attach,
                                                                       .name_code = hotspot::name_code,
                                                                       .library = "jvm"};
