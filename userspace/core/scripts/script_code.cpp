#include "core/scripts/script_code.h"

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <cstddef>
#include <iterator>

#include "core/elf/bytes.h"

namespace skewless::runtimes {
namespace {

std::string text_of(const RawCode& code, skl_code_part part) { return to_utf8(code.parts[part], code.widths[part]); }

}  // namespace

std::string to_utf8(std::string_view bytes, std::size_t width) {
  namespace utf = boost::nowide::utf;
  constexpr std::uint32_t kReplacementCharacter = 0xfffd;
  std::string text(width == 0 ? bytes : "");
  for (std::size_t at = 0; width != 0 && width <= 4 && at + width <= bytes.size(); at += width) {
    std::uint32_t character = 0;
    std::memcpy(&character, &bytes[at], width);
    if (!utf::is_valid_codepoint(character)) character = kReplacementCharacter;
    utf::utf_traits<char>::encode(character, std::back_inserter(text));
  }
  return text.substr(0, text.find('\0'));
}

std::uint64_t identity_of(const InterpreterKind& kind, const recording::SourceFrame& function) {
  return std::hash<std::string>{}(function.function + '\0' + function.file + '\0' + kind.name) + function.line;
}

std::uint32_t ScriptCode::line_at(std::uint32_t position) const {
  if (position == SKL_UNKNOWN_POSITION) return 0;
  if (positions_are_lines) return position;
  const auto next = std::ranges::upper_bound(lines, position, {}, &LineChange::position);
  return next == lines.begin() ? 0 : std::prev(next)->line;
}

RawCode raw_code_of(std::string_view record) {
  RawCode raw{.first_line = elf::load<std::uint32_t>(record, offsetof(skl_script_code, first_line)),
              .version = elf::load<std::uint32_t>(record, offsetof(skl_script_code, version)),
              .widths = elf::load<decltype(raw.widths)>(record, offsetof(skl_script_code, width))};
  std::string_view data = elf::bytes_from(record, offsetof(skl_script_code, data));
  for (std::size_t part = 0; part < SKL_CODE_PARTS; ++part) {
    raw.parts[part] = data.substr(0, elf::load<std::uint16_t>(record, offsetof(skl_script_code, bytes) + 2 * part));
    data.remove_prefix(raw.parts[part].size());
  }
  return raw;
}

ScriptCode parse_script_code(const InterpreterKind& kind, std::string_view record) {
  const RawCode raw = raw_code_of(record);
  // Templates are evaluated from a negative line, so that the lines after their preamble are right.
  const std::uint32_t first_line = raw.first_line < 1U << 30 ? raw.first_line : 0;
  ScriptCode code{.function = {text_of(raw, SKL_CODE_NAME), text_of(raw, SKL_CODE_FILE), first_line},
                  .positions_are_lines = kind.decode_lines == nullptr};
  std::string& name = code.function.function;
  if (name.empty()) name = kind.top_level_name;
  if (!raw.parts[SKL_CODE_SCOPE].empty()) name = text_of(raw, SKL_CODE_SCOPE) + "::" + name;
  if (kind.keeps_records) code.record = record;
  if (kind.decode_lines != nullptr && !raw.parts[SKL_CODE_LINES].empty()) code.lines = kind.decode_lines(raw);
  code.lines.shrink_to_fit();
  if (kind.name_code != nullptr) kind.name_code(raw, code);
  code.identity = identity_of(kind, code.function);
  return code;
}

bool ScriptCodes::add(std::uint64_t key, ScriptCode code) {
  constexpr std::size_t kGenerationBytes = 12 * kMiB, kOverheadBytes = 128;
  newer_bytes_ += sizeof code + kOverheadBytes + code.function.function.size() + code.function.file.size() +
                  code.lines.size() * sizeof(LineChange) + code.chain.size() * sizeof(ScriptFrame) + code.record.size();
  newer_[key] = std::make_shared<const ScriptCode>(std::move(code));
  if (newer_bytes_ < kGenerationBytes) return false;
  older_ = std::exchange(newer_, {});
  newer_bytes_ = 0;
  return true;
}

std::shared_ptr<const ScriptCode> ScriptCodes::find(std::uint64_t key) const {
  for (const auto* generation : {&newer_, &older_})
    if (const auto found = generation->find(key); found != generation->end()) return found->second;
  return nullptr;
}

}  // namespace skewless::runtimes
