#include "capture/runtimes/v8/frames.h"

#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/v8/catalog.h"
#include "core/elf/bytes.h"
#include "core/process/address_space.h"

namespace skewless::runtimes::v8 {
namespace {

constexpr Address kLargestCode = kMiB;
constexpr Address kLongestPrologue = 256;

ScriptFrame unread_function() {
  static const auto code = [] {
    const recording::SourceFrame function{"[unknown function]"};
    return std::make_shared<const ScriptCode>(ScriptCode{.function = function, .identity = identity_of(kV8, function)});
  }();
  return {code};
}

bool is_interpreted(const skl_script_frame& sent) { return (sent.position_high & V8_IS_COMPILED) == 0; }
Address address_in(const skl_script_frame& sent) {
  return Address{sent.position_high % V8_IS_COMPILED + 0U} << 32 | sent.position;
}

// `function` is the code's own.
skl_script_end append_compiled(const Compiled& compiled, const Function& function, Address pc,
                               std::vector<ScriptFrame>& frames) {
  const CompiledCode& code = compiled.code;
  const std::uint64_t value = value_at(code.positions, pc - code.start);
  if (code.kind == CompiledCode::Kind::baseline) {
    frames.push_back(code.positions.empty() ? function.at({}) : function.at_bytecode(value));
    return SKL_SCRIPT_COMPLETE;
  }
  const auto frame_of = [&](const Function& active, SourcePosition at) {
    return code.counts_bytecode && at.is_known() ? active.at_bytecode(at.offset()) : active.at(at);
  };
  SourcePosition position{value};
  // A call has a lower number than those within it.
  for (std::size_t limit = code.inlinings.size(); position.inlining() - 1 < limit;) {
    limit = position.inlining() - 1;
    if (const auto& inlined = compiled.inlined[limit]) frames.push_back(frame_of(*inlined, position));
    position = code.inlinings[limit].call;
  }
  frames.push_back(frame_of(function, position.inlining() == 0 ? position : SourcePosition{}));
  return compiled.is_complete || SourcePosition{value}.inlining() == 0 ? SKL_SCRIPT_COMPLETE : SKL_SCRIPT_CODE_GONE;
}

class Resolver : public FrameResolver {
 public:
  Resolver(Build build, Address bias, ReadMemory read)
      : catalog_(Heap(std::move(build), std::move(read))), bias_(bias) {}

  skl_script_end expand(const SampleContext& sample, const skl_script_frame& sent,
                        const std::shared_ptr<const ScriptCode>& code, std::vector<ScriptFrame>& frames) override {
    sample_ = &sample;
    catalog_.trim();
    const bool follows_sampled = std::exchange(follows_sampled_, false) && !frames.empty() && !frames.back().code;
    if (!code) return expand_native(sent, follows_sampled, frames);

    const Function& function = catalog_.function(sent.code, *code);
    if (function.is_refuted) return expand_native({.position = SKL_SCRIPT_BAD_FRAME}, follows_sampled, frames);
    const Place sampled = follows_sampled ? place_of(frames.back().native) : Place{};
    if (sampled.lowest != 0) {
      const Compiled* compiled = code_at(sampled, &function);
      const bool is_own = compiled == nullptr || compiled->belongs_to(function);
      // Another function's code is a callee without a frame, or has taken the place of the code that was sampled.
      if (is_own || !is_return_into(function, sent)) {
        frames.pop_back();
        return append(is_own ? compiled : nullptr, function, sampled.pc, frames);
      }
      name_sampled(code_at(sampled, nullptr), frames);
    }
    if (is_interpreted(sent)) {
      frames.push_back(function.at_bytecode(sent.position));
      return SKL_SCRIPT_COMPLETE;
    }
    const Place place = place_of(address_in(sent));
    const Compiled* compiled = code_at(place, &function);
    // A builtin may be at work on the function's frame, as for the interpreter's prologue.
    const bool is_builtin =
        place.lowest == 0 || (compiled != nullptr && compiled->code.kind == CompiledCode::Kind::other);
    const bool is_own = compiled != nullptr && compiled->belongs_to(function);
    if (is_own || (!is_builtin && !follows_sampled)) return append(compiled, function, place.pc, frames);
    frames.push_back(function.at({}));
    return SKL_SCRIPT_COMPLETE;
  }

 private:
  struct Place {
    Address pc = 0;
    Address lowest = 0;  // where its code starts at the earliest, or 0 unless that was generated
  };

  // V8 wants its builtins near each heap's code. Where it cannot map its file a second time, it copies them.
  Address original_of(const process::Mapping& mapping) {
    constexpr std::size_t kCompared = 256, kMostMappings = 1024;
    const Heap& heap = catalog_.heap();
    if (mapping.end - mapping.start < kMiB || heap.build().builtins_pointer == 0) return 0;
    if (originals_.size() > kMostMappings) originals_.clear();
    const auto [known, is_new] = originals_.try_emplace({mapping.start, mapping.since}, 0);
    if (!is_new) return known->second;
    const auto builtins = elf::load<Address>(heap.read(bias_ + heap.build().builtins_pointer, sizeof(Address)), 0);
    const std::string start = heap.read(builtins, kCompared);
    return known->second = !start.empty() && heap.read(mapping.start, kCompared) == start ? builtins : 0;
  }

  Place place_of(Address pc) {
    const process::Mapping* mapping = sample_->memory.find(pc, sample_->time);
    if (mapping == nullptr || mapping->backing->inode != 0) return {pc};
    if (const Address original = original_of(*mapping)) return {original + (pc - mapping->start)};
    return {pc, std::max<Address>(pc - std::min(pc, kLargestCode), 1)};
  }

  const Compiled* code_at(Place place, const Function* likely_owner) {
    return place.lowest != 0 ? catalog_.code_at(place.pc, place.lowest, sample_->time, likely_owner) : nullptr;
  }

  bool is_return_into(const Function& function, const skl_script_frame& sent) {
    if (is_interpreted(sent)) return true;
    const Compiled* compiled = code_at(place_of(address_in(sent)), &function);
    return compiled != nullptr && compiled->belongs_to(function);
  }

  skl_script_end append(const Compiled* compiled, const Function& function, Address pc,
                        std::vector<ScriptFrame>& frames) const {
    if (compiled != nullptr && compiled->belongs_to(function)) return append_compiled(*compiled, function, pc, frames);
    // Afterwards, only its code can prove that no other closure has taken this one's place.
    frames.push_back(sample_->is_read_late ? unread_function() : function.at({}));
    return SKL_SCRIPT_CODE_GONE;
  }

  // For code that was sampled without a frame. Optimized code says whose it is.
  static bool name_sampled(const Compiled* compiled, std::vector<ScriptFrame>& frames) {
    if (compiled == nullptr || !compiled->owner) return false;
    const Address pc = frames.back().native;
    frames.pop_back();
    append_compiled(*compiled, *compiled->owner, pc, frames);
    return true;
  }

  bool name_frameless(std::vector<ScriptFrame>& frames) {
    const Place place = place_of(frames.back().native);
    // A long search would be in vain for each sample in WebAssembly.
    const Address lowest = std::max(place.lowest, place.pc - kLongestPrologue);
    return place.lowest != 0 && name_sampled(catalog_.code_at(place.pc, lowest, sample_->time, nullptr), frames);
  }

  skl_script_end expand_native(const skl_script_frame& sent, bool follows_sampled, std::vector<ScriptFrame>& frames) {
    if (sent.position != V8_NATIVE && sent.position < SKL_SCRIPT_END_COUNT) {
      if (follows_sampled && place_of(frames.back().native).lowest != 0) frames.pop_back();
      frames.push_back(unread_function());
      return static_cast<skl_script_end>(sent.position);
    }
    if (follows_sampled && (!name_frameless(frames) || sample_->memory.find(sent.code, sample_->time) == nullptr))
      return SKL_SCRIPT_COMPLETE;
    frames.push_back({.native = place_of(sent.code).pc});
    follows_sampled_ = sent.position == V8_SAMPLED;
    if (sent.position == V8_NATIVE) name_frameless(frames);
    return SKL_SCRIPT_COMPLETE;
  }

  Catalog catalog_;
  Address bias_;
  std::map<std::pair<Address, Nanos>, Address> originals_;  // for each large anonymous mapping: 0, or what it copies
  // Of the sample at hand:
  const SampleContext* sample_ = nullptr;
  bool follows_sampled_ = false;
};

}  // namespace

std::shared_ptr<FrameResolver> make_resolver(Build build, Address bias, ReadMemory read) {
  return std::make_shared<Resolver>(std::move(build), bias, std::move(read));
}

}  // namespace skewless::runtimes::v8
