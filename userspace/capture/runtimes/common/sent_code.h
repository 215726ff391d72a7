// The code that the readers have sent, and making frames of the stacks that refer to it.
#pragma once

#include "core/scripts/script_stack.h"

namespace skewless::runtimes {

class SentCode {
 public:
  // Takes a skl_script_code. True if older code has been dropped for it, which the readers must then send again.
  [[nodiscard]] bool add(std::string_view record);
  bool has(std::uint64_t key) const { return codes_.find(key) != nullptr; }
  std::uint64_t generations_dropped() const { return generations_dropped_; }

  // Those of a skl_script_stack of that sample. `resolver` may be null.
  void append_frames(std::string_view record, FrameResolver* resolver, const SampleContext& sample,
                     ScriptStack& stack) const;

 private:
  std::vector<ScriptFrame> chain_of(std::string_view sent) const;

  ScriptCodes codes_;
  std::uint64_t generations_dropped_ = 0;
};

}  // namespace skewless::runtimes
