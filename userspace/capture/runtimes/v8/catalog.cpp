#include "capture/runtimes/v8/catalog.h"

#include "capture/runtimes/common/kinds.h"
#include "core/base/clock.h"
#include "core/elf/bytes.h"

namespace skewless::runtimes::v8 {
namespace {

constexpr std::size_t kMostBytesInAll = 48 * kMiB;
constexpr std::size_t kEntryBytes = 256;
// For so long, code is taken to be still in its place if the frame's function is the same.
constexpr Nanos kTrustedFor = 100 * kMillisecond;
constexpr Address kSearchedPiece = 256;

}  // namespace

ScriptFrame Function::at(SourcePosition position) const {
  if (!lines || !position.is_known()) return {code};
  return {.code = code, .line = lines->line_at(position.offset()), .column = lines->column_at(position.offset())};
}

// Baseline code does not say whose it is, but its bytecode has a length.
bool Compiled::belongs_to(const Function& function) const {
  if (code.kind == CompiledCode::Kind::baseline) return code.bytecode_bytes == function.notes.bytecode_bytes;
  return owner && owner->notes.script_id == function.notes.script_id && owner->notes.number == function.notes.number;
}

void Catalog::count(std::size_t bytes) {
  bytes_ += bytes + kEntryBytes;
  total_bytes_ += bytes + kEntryBytes;
}

void Catalog::trim() {
  if (total_bytes_ < kMostBytesInAll || bytes_ < kMostBytesInAll / 64) return;
  functions_ = {};
  scripts_ = {};
  code_.clear();
  searched_ = {};
  total_bytes_ -= std::exchange(bytes_, 0);
}

std::shared_ptr<const ScriptLines> Catalog::script(Address address, std::uint32_t id) {
  if (const auto known = scripts_.find({id, address}); known != scripts_.end()) return known->second;
  std::optional<ScriptLines> lines = heap_.read_script(address, id);
  count(lines ? lines->name.size() + lines->starts.size() * sizeof(std::uint32_t) : 0);
  return scripts_[{id, address}] = lines ? std::make_shared<const ScriptLines>(std::move(*lines)) : nullptr;
}

const Function& Catalog::function(std::uint64_t key, const ScriptCode& sent) {
  if (const auto known = functions_.find(key); known != functions_.end()) return *known->second;
  const RawCode raw = raw_code_of(sent.record);
  const auto function = std::make_shared<Function>();
  function->notes = elf::load<v8_function_notes>(raw.parts[SKL_CODE_INDEX], 0);
  function->positions = decode_source_positions(raw.parts[SKL_CODE_LINES], heap_.build().positions_have_two_flags);
  function->is_refuted = heap_.build().is_untested && !function->positions.empty() &&
                         !is_table_of(raw.parts[SKL_CODE_LINES], heap_.build().positions_have_two_flags, raw.first_line,
                                      function->notes.bytecode_bytes);
  function->lines = script(function->notes.script, function->notes.script_id);

  ScriptCode code{.function = sent.function};
  const ScriptLines* lines = function->lines.get();
  code.function.line = 0;
  if (lines != nullptr && raw.first_line != SKL_UNKNOWN_POSITION) {
    code.function.line = lines->line_at(raw.first_line);
    code.first_column = lines->column_at(raw.first_line);
    code.script_length = lines->length;
  }
  if (lines != nullptr && code.function.file.empty()) code.function.file = lines->name;
  // The functions of a minified script differ in nothing else.
  code.identity = skl_mix(skl_mix(identity_of(kV8, code.function), code.first_column), code.script_length);
  count(sizeof code + code.function.function.size() + code.function.file.size() +
        function->positions.size() * sizeof(PositionChange));
  function->code = std::make_shared<const ScriptCode>(std::move(code));
  return *(functions_[key] = function);
}

// With the kernel's own reader, so that an inlined function is named as it is when it has a frame.
std::optional<std::shared_ptr<const Function>> Catalog::read_function(Address shared) {
  static const auto reader = std::make_unique<HostReader>();
  std::memset(reader->recent, 0, sizeof reader->recent);
  skl_start_walk(reader.get());
  reader->layout = to_script_layout(heap_.build().layout);
  reader->read_through([this](Address address, std::size_t bytes) { return heap_.read(address, bytes); });
  reader->was_sent = [&](std::uint64_t key) { return functions_.contains(key); };
  reader->send = [&](std::string_view record) { function(reader->key, parse_script_code(kV8, record)); };
  if (v8_read_shared(reader.get(), shared) != SKL_SCRIPT_GOES_ON) return std::nullopt;
  const auto found = functions_.find(reader->key);
  if (found == functions_.end()) return nullptr;
  return found->second->is_refuted ? std::nullopt : std::optional(found->second);
}

std::optional<Compiled> Catalog::read_compiled(Address pc, Address lowest) {
  const auto blocks = heap_.keep_blocks(true);
  std::optional<CompiledCode> code = heap_.read_code(pc, lowest);
  if (!code) return std::nullopt;
  Compiled compiled{.code = std::move(*code), .confirmed = now()};
  if (compiled.code.kind != CompiledCode::Kind::optimized) return compiled;
  compiled.owner = read_function(compiled.code.shared).value_or(nullptr);
  if (!compiled.owner) return std::nullopt;
  for (const CompiledCode::Inlining& inlining : compiled.code.inlinings) {
    const auto function = read_function(inlining.shared);
    compiled.is_complete = compiled.is_complete && function;
    compiled.inlined.push_back(function.value_or(nullptr));
  }
  return compiled;
}

const Compiled* Catalog::code_at(Address pc, Address lowest, Nanos time, const Function* likely_owner) {
  const auto fits = [&](const Compiled& compiled) {
    return likely_owner == nullptr || compiled.belongs_to(*likely_owner);
  };
  Compiled* known = nullptr;
  if (auto before = code_.upper_bound(pc); before != code_.begin()) {
    --before;
    if (pc - before->first < before->second.code.size) known = &before->second;
  }
  if (known != nullptr) {
    if (time <= known->confirmed + (likely_owner != nullptr && fits(*known) ? kTrustedFor : 0)) return known;
    if (known->is_complete && heap_.header_of_code_at(known->code.start) == known->code.header) {
      known->confirmed = now();
      return known;
    }
  }
  // The cached code is no longer in its place, and may have left it before the sample. It is used only if the sampled
  // frame belongs to its function.
  if (known != nullptr && (likely_owner == nullptr || !fits(*known))) known = nullptr;
  // A search made after the sample found nothing here, so another would not either.
  const auto searched = searched_.find(pc / kSearchedPiece);
  if (searched != searched_.end() && time <= searched->second) return known;

  std::optional<Compiled> found = read_compiled(pc, lowest);
  if (!found || (known != nullptr && !fits(*found))) {
    if (searched_.insert_or_assign(pc / kSearchedPiece, now()).second) count(0);
    return known;
  }
  const CompiledCode& code = found->code;
  count(sizeof *found + code.positions.size() * sizeof(PositionChange) +
        code.inlinings.size() * (sizeof(CompiledCode::Inlining) + sizeof found->owner));
  code_.erase(code_.lower_bound(code.start), code_.lower_bound(code.start + code.size));
  const Address start = code.start;
  return &(code_[start] = std::move(*found));
}

}  // namespace skewless::runtimes::v8
