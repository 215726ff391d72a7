#include "capture/runtimes/common/sent_code.h"

#include "capture/runtimes/common/kinds.h"
#include "core/elf/bytes.h"

namespace skewless::runtimes {

bool SentCode::add(std::string_view record) {
  const InterpreterKind& kind =
      *kInterpreterKinds.at(elf::load<std::uint8_t>(record, offsetof(skl_script_code, reader)));
  ScriptCode code;
  if (const RawCode raw = raw_code_of(record); raw.version != SKL_CHAIN_VERSION) {
    code = parse_script_code(kind, record);
  } else {
    code.chain = chain_of(raw.parts[SKL_CODE_LINES]);
    if (code.chain.empty()) return false;
  }
  if (!codes_.add(elf::load<std::uint64_t>(record, offsetof(skl_script_code, key)), std::move(code))) return false;
  ++generations_dropped_;
  return true;
}

// Empty if some of its code is not known.
std::vector<ScriptFrame> SentCode::chain_of(std::string_view sent) const {
  std::vector<ScriptFrame> chain;
  for (std::size_t at = 0; at < sent.size(); at += sizeof(skl_script_frame)) {
    const auto frame = elf::load<skl_script_frame>(sent, at);
    const std::shared_ptr<const ScriptCode> code = codes_.find(frame.code);
    if (!code) return {};
    chain.push_back({code, code->line_at(frame.position)});
  }
  return chain;
}

void SentCode::append_frames(std::string_view record, FrameResolver* resolver, const SampleContext& sample,
                             ScriptStack& stack) const {
  const bool is_vm = stack.interpreter.file->kind->attach != nullptr;
  // What a later pass finds does not make up for what the collector has missed in an earlier one.
  if (stack.end != SKL_SCRIPT_CODE_FORGOTTEN && stack.end != SKL_SCRIPT_CODE_GONE)
    stack.end = static_cast<skl_script_end>(elf::load<std::uint16_t>(record, offsetof(skl_script_stack, end)));
  stack.waits_for_lock = elf::load<std::uint8_t>(record, offsetof(skl_script_stack, waits_for_lock)) != 0;
  if (is_vm && stack.starts.empty()) stack.starts.push_back(0);
  const std::string_view sent = elf::bytes_from(record, offsetof(skl_script_stack, frames));
  std::vector<ScriptFrame>& frames = stack.frames;
  frames.reserve(frames.size() + sent.size() / sizeof(skl_script_frame));
  for (std::size_t at = 0; at < sent.size(); at += sizeof(skl_script_frame)) {
    const auto frame = elf::load<skl_script_frame>(sent, at);
    std::shared_ptr<const ScriptCode> code = frame.is_native != 0 ? nullptr : codes_.find(frame.code);
    if (!code && frame.is_native == 0) {
      if (!is_vm) return void(stack = {stack.interpreter, SKL_SCRIPT_CODE_FORGOTTEN});
      stack.end = SKL_SCRIPT_CODE_FORGOTTEN;
      frames.push_back({});  // shown as unknown
    } else if (code && !code->chain.empty()) {
      frames.insert(frames.end(), code->chain.begin(), code->chain.end());
    } else if (resolver != nullptr) {
      const skl_script_end end = resolver->expand(sample, frame, code, frames);
      if (stack.end == SKL_SCRIPT_COMPLETE) stack.end = end;
    } else if (code) {
      const std::uint32_t line = code->line_at(frame.position);
      frames.push_back({std::move(code), line, frame.is_entry != 0});
    } else {
      frames.push_back({.native = frame.code});
    }
    if (is_vm) stack.starts.push_back(static_cast<std::uint32_t>(frames.size()));
  }
}

}  // namespace skewless::runtimes
