#include "core/unwind/inference.h"

#include <set>
#include <utility>

#include "core/unwind/frame_shape.h"

namespace skewless::unwind {
namespace {

bool saves_frame_record(const Instruction& instruction) {
  return instruction.link_transfer.kind == Instruction::Transfer::store &&
         (instruction.fp_transfer.kind == Instruction::Transfer::store ||
          instruction.sp.kind != Instruction::Change::none);
}

class Inference {
 public:
  Inference(std::span<const Code> pieces, const Machine& machine)
      : is_arm64_(machine.is_arm64), at_entry_(FrameShape::at_entry(machine)) {
    std::size_t bytes = 0;
    for (const Code& piece : pieces) bytes += piece.bytes.size();
    code_.reserve(bytes / 3);
    for (const Code& piece : pieces) (is_arm64_ ? decode_arm64 : decode_x86)(piece, code_);
    shape_of_.resize(code_.size(), kUnknown);
    begins_function_.resize(code_.size());
    steps_left_ = kStepsPerInstruction * code_.size();
    std::vector<bool> is_jumped_to(code_.size());
    for (const Instruction& instruction : code_) {
      if (const auto target = index_of(instruction.target))
        (instruction.flow == Instruction::call ? begins_function_ : is_jumped_to)[*target] = true;
    }
    // A call cannot return if another function follows it, or another's cold part that makes the same call, as with
    // abort. Then neither does any other call of that target.
    ElfAddress last_called = 0;
    for (std::size_t i = 0; i < code_.size(); ++i) {
      if (last_called != 0 && (begins_function_[i] || (is_jumped_to[i] && code_[i].target == last_called)))
        never_return_.insert(last_called);
      if (code_[i].flow != Instruction::padding) last_called = code_[i].flow == Instruction::call ? code_[i].target : 0;
      if (!runs_on(i)) last_called = 0;
    }
  }

  std::vector<Row> run(ElfAddress entry) {
    if (const auto start = index_of(entry)) guess(*start, {.is_outermost = true}, Proof::not_needed);
    for (std::size_t i = 0; i < code_.size(); ++i)
      if (begins_function_[i]) guess(i, at_entry_, Proof::not_needed);
    // Backwards, because linkers put the cold parts of functions first, and those are best reached from the rest.
    for (std::size_t end = code_.size(), start = end; end > 0; end = start) {
      for (--start; start > 0 && !begins_function_[start];) --start;
      guess_at_unreached(start, end);
    }
    return rows();
  }

 private:
  static constexpr std::size_t kStepsPerInstruction = 32;
  static constexpr std::size_t kMostSwitchShapes = 3;
  static constexpr std::uint32_t kUnknown = UINT32_MAX;
  // The last is for a function that makes its frame and goes straight into a switch: the code after the jump is taken
  // for a case of it.
  enum class Proof : std::uint8_t { not_needed, needed_at_calls, needed, by_first_case };

  struct Path {
    std::size_t index;
    FrameShape shape;
  };

  std::optional<std::size_t> index_of(ElfAddress address) const {
    return address == 0 ? std::nullopt : instruction_at(code_, address);
  }

  bool runs_on(std::size_t i) const {
    return i + 1 < code_.size() && code_[i + 1].address == code_[i].address + code_[i].size;
  }

  // What no path has reached is a case of a switch, or a function that is called from elsewhere or through a pointer.
  void guess_at_unreached(std::size_t start, std::size_t end) {
    switch_shapes_.clear();
    for (std::size_t i = start; i < end; ++i) note_switch(i);
    for (std::size_t i = start; i < end; ++i) {
      note_switch(i);
      if (shape_of_[i] != kUnknown || code_[i].flow == Instruction::padding || code_[i].flow == Instruction::trap)
        continue;
      for (const FrameShape& shape : std::vector(switch_shapes_)) guess(i, shape, Proof::needed);
      guess(i, at_entry_, Proof::needed);
      guess(i, at_entry_, Proof::by_first_case);
      // A function that defeated every guess is left whole: its tail alone could pass for another function.
      if (shape_of_[i] == kUnknown)
        while (i + 1 < end && runs_on(i) && code_[i].flow < Instruction::jump) ++i;
    }
  }

  void note_switch(std::size_t i) {
    if (code_[i].flow != Instruction::computed_jump || shape_of_[i] == kUnknown) return;
    const FrameShape& shape = shapes_[shape_of_[i]];
    if (shape.is_outermost || shape.agrees_with(at_entry_)) return;
    std::erase_if(switch_shapes_, [&](const FrameShape& known) { return known.agrees_with(shape); });
    switch_shapes_.insert(switch_shapes_.begin(), shape);
    if (switch_shapes_.size() > kMostSwitchShapes) switch_shapes_.pop_back();
  }

  // A call that never returns may be followed by another function, so what follows a call is a guess of its own.
  void guess(std::size_t start, const FrameShape& shape, Proof proof) {
    try_shape({start, shape}, proof, 0);
    while (!after_calls_.empty()) {
      const Path path = after_calls_.back();
      after_calls_.pop_back();
      // An entry point has no return to bear a guess out, so alignment alone does not count against it.
      const bool could_begin_function = code_[path.index].flow == Instruction::padding ||
                                        (code_[path.index].address % 16 == 0 && !path.shape.is_outermost);
      try_shape(path, could_begin_function ? Proof::needed : Proof::needed_at_calls, path.shape.sp_depth.value_or(0));
    }
  }

  // A function makes all its calls with the stack aligned alike: to 16 bytes, or as at `call_depth`.
  void try_shape(const Path& start, Proof proof, std::int64_t call_depth) {
    if (shape_of_[start.index] != kUnknown) return;
    const std::size_t earlier_calls = after_calls_.size();
    first_new_shape_ = shapes_.size();
    call_depth_ = call_depth;
    is_borne_out_ = makes_calls_ = false;
    visited_.clear();
    paths_.assign({start});
    bool holds = true;
    while (holds && !paths_.empty()) {
      const Path path = paths_.back();
      paths_.pop_back();
      holds = follow(path.index, path.shape);
      if (holds && proof == Proof::by_first_case && !is_borne_out_) add_first_case();
    }
    if (holds && (is_borne_out_ || proof == Proof::not_needed || (proof == Proof::needed_at_calls && !makes_calls_))) {
      for (const std::size_t i : visited_) note_switch(i);
      return;
    }
    for (const std::size_t i : visited_) shape_of_[i] = kUnknown;
    shapes_.resize(first_new_shape_);
    after_calls_.resize(earlier_calls);
  }

  void add_first_case() {
    std::size_t i = visited_.back();
    const FrameShape& shape = shapes_[shape_of_[i]];
    if (code_[i].flow != Instruction::computed_jump || shape.agrees_with(at_entry_)) return;
    while (runs_on(i) && code_[i + 1].flow == Instruction::padding) ++i;
    if (runs_on(i) && !begins_function_[i + 1] && shape_of_[i + 1] == kUnknown) paths_.push_back({i + 1, shape});
  }

  // Follows one path to its end, and says whether it met no contradiction.
  bool follow(std::size_t i, FrameShape shape) {
    for (bool is_new_shape = true;; ++i) {
      if (shape_of_[i] != kUnknown) {
        is_borne_out_ |= shape_of_[i] < first_new_shape_;
        return shape.agrees_with(shapes_[shape_of_[i]]);
      }
      if (steps_left_ == 0) return false;
      --steps_left_;
      if (is_new_shape) shapes_.push_back(shape);
      shape_of_[i] = static_cast<std::uint32_t>(shapes_.size() - 1);
      visited_.push_back(i);

      const Instruction& instruction = code_[i];
      const FrameShape before = std::exchange(shape, shape.after(instruction));
      if (shape.is_lost()) return true;
      if (before.saved.ra != 0 && saves_frame_record(instruction)) return false;  // a second prologue
      // A new thread on arm64 takes its function from the top of its stack, and nothing else reaches above its frame.
      if (!shape.is_outermost && shape.sp_depth && shape.sp_depth < at_entry_.sp_depth) {
        if (!is_arm64_ || !follows_clone(i)) return false;
        shape.is_outermost = true;
      }
      is_new_shape = shape != before;
      if (!check_flow(instruction, shape)) return false;
      if (instruction.flow >= Instruction::jump || !runs_on(i)) return true;
      if (instruction.flow == Instruction::call) {
        if (!begins_function_[i + 1] && !never_return_.contains(instruction.target))
          after_calls_.push_back({i + 1, shape});
        return true;
      }
      if (begins_function_[i + 1]) return leaves_function(shape);
    }
  }

  bool follows_clone(std::size_t i) const { return runs_on(i) && code_[i + 1].flow == Instruction::call; }

  bool check_flow(const Instruction& instruction, const FrameShape& shape) {
    switch (instruction.flow) {
      case Instruction::leave: return !shape.is_outermost && leaves_function(shape);
      case Instruction::call:
        makes_calls_ = true;
        is_borne_out_ |= !shape.sp_depth || (*shape.sp_depth - call_depth_) % 16 == 0;
        return shape.is_outermost || shape.saved.ra != 0;
      case Instruction::linkage_jump: {
        // The lazy resolver is entered with two words more than a function.
        const bool enters_resolver = shape.sp_depth && at_entry_.sp_depth == *shape.sp_depth - 16;
        is_borne_out_ |= enters_resolver;
        return enters_resolver || leaves_function(shape);
      }
      case Instruction::computed_jump:
        // A tail call through a pointer, unless it could be a switch that goes on to its next case.
        is_borne_out_ |= switch_shapes_.empty() && shape == at_entry_;
        return true;
      case Instruction::branch:
      case Instruction::jump: {
        const auto target = index_of(instruction.target);
        if (target && begins_function_[*target]) return leaves_function(shape);
        if (target) paths_.push_back({*target, shape});
        is_borne_out_ |= !target && instruction.flow == Instruction::jump && shape.agrees_with(at_entry_);
        return true;
      }
      default: return true;
    }
  }

  bool leaves_function(const FrameShape& shape) {
    is_borne_out_ = true;
    return shape.is_outermost || shape.sp_depth == at_entry_.sp_depth;
  }

  std::vector<Row> rows() const {
    std::vector<Row> rows;
    const skl_rule no_info = make_rule(SKL_RULE_NO_INFO);
    for (std::size_t i = 0; i < code_.size(); ++i) {
      append_row(rows, code_[i].address, shape_of_[i] == kUnknown ? no_info : shapes_[shape_of_[i]].rule());
      if (!runs_on(i)) append_row(rows, code_[i].address + code_[i].size, no_info);
    }
    return rows;
  }

  bool is_arm64_;
  FrameShape at_entry_;
  std::vector<Instruction> code_;
  std::vector<bool> begins_function_;    // it is called
  std::vector<std::uint32_t> shape_of_;  // before each instruction: an index in shapes_
  std::set<ElfAddress> never_return_;
  std::vector<FrameShape> shapes_;
  std::vector<FrameShape> switch_shapes_;  // at the computed jumps nearby, the latest first
  std::vector<Path> after_calls_;
  std::size_t steps_left_ = 0;

  // The guess that is being followed.
  std::vector<Path> paths_;
  std::vector<std::size_t> visited_;
  std::size_t first_new_shape_ = 0;
  std::int64_t call_depth_ = 0;
  bool is_borne_out_ = false;
  bool makes_calls_ = false;
};

}  // namespace

std::vector<Row> infer_rows(std::span<const Code> pieces, ElfAddress entry, const Machine& machine) {
  return Inference(pieces, machine).run(entry);
}

}  // namespace skewless::unwind
