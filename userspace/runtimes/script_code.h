// The pieces of script code that the readers have sent.
#pragma once

#include <memory>

#include "base/id_map.h"
#include "runtimes/interpreter.h"

namespace skewless::runtimes {

struct ScriptFrame {
  std::shared_ptr<const ScriptCode> code;  // null for a native frame in a virtual machine's turn
  std::uint32_t line = 0;
  bool is_entry = false;
  Address native = 0;
};

struct ScriptCode {
  recording::SourceFrame function;
  std::uint64_t identity = 0;  // a hash of `function`: the same in every process that runs it
  bool positions_are_lines = false;
  LineTable lines;
  std::vector<ScriptFrame> chain;  // if it is one
  std::string record;              // if its kind keeps them

  std::uint32_t line_at(std::uint32_t position) const;  // 0 if unknown
};

// `width` is as in skl_script_code. A name ends at a NUL: PHP hides a path behind one in that of an anonymous class.
std::string to_utf8(std::string_view bytes, std::size_t width);
std::uint64_t identity_of(const InterpreterKind& kind, const recording::SourceFrame& function);

// Views the parts of a skl_script_code.
RawCode raw_code_of(std::string_view record);
// From a skl_script_code, whatever its bytes. Names come out as valid UTF-8 unless they were meant to be that already.
ScriptCode parse_script_code(const InterpreterKind& kind, std::string_view record);

// Keeps two generations, so that its size is bounded.
class ScriptCodes {
 public:
  // Returns true if a generation has been dropped: the readers must then send again all that they still meet.
  [[nodiscard]] bool add(std::uint64_t key, ScriptCode code);
  std::shared_ptr<const ScriptCode> find(std::uint64_t key) const;

 private:
  IdMap<std::uint64_t, std::shared_ptr<const ScriptCode>> newer_, older_;
  std::size_t newer_bytes_ = 0;
};

}  // namespace skewless::runtimes
