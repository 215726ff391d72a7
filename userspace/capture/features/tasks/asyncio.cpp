#include "capture/features/tasks/asyncio.h"

#include <algorithm>
#include <map>

#include "capture/runtimes/common/kinds.h"
#include "core/base/id_map.h"
#include "core/elf/bytes.h"

namespace skewless::capture::tasks {
namespace asyncio {
namespace {

using Word = std::uint64_t;
template <std::size_t kWords>
using Unused = std::array<Word, kWords>;

// _Py_DebugOffsets, a line for each of its structs.
struct PythonOffsets {
  // clang-format off
  Word cookie, version, free_threaded;
  Unused<2> runtime; Word first_interpreter;
  Unused<3> interpreter; Word first_thread; Unused<10> more_of_interpreter; Word code_generation, copy_generation;
  Unused<2> thread; Word next_thread; Unused<6> more_of_thread;
  Word frame_bytes, previous, code, instruction, locals, owner, stack_pointer, copy;
  Word code_bytes, file, name, qualified_name, lines, first_line; Unused<3> more_of_code; Word instructions, copies;
  Word object_bytes, type;
  Word type_bytes, type_name; Unused<2> more_of_type;
  Unused<6> tuple_and_list;
  Word set_bytes, set_used, set_table, set_mask;
  Unused<8> dict_float_and_long;
  Word bytes_bytes, bytes_length, bytes_data;
  Word text_bytes, text_state, text_length, ascii_data;
  Unused<2> collector;
  Word generator_bytes, generator_name, generator_frame, generator_state;
  // clang-format on
};

// _Py_AsyncioModuleDebugOffsets.
struct TaskOffsets {
  Word bytes, name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
  Word interpreter_bytes, interpreters_tasks;
  Word thread_bytes, running_loop, running_task, threads_tasks;
};

struct ListNode {
  Address next, previous;
};

constexpr Address kPointerTags = 3;
constexpr std::size_t kLargestObject = 4 * kKiB;

class Tasks final : public Scheduler {
 public:
  Tasks(Address runtime, const PythonOffsets& python, const TaskOffsets& task, Memory memory)
      : memory_(std::move(memory)), runtime_(runtime), python_(python), task_(task) {}

  void find_new(const std::function<bool(Address)>& add) override {
    constexpr std::size_t kMostThreads = 512;
    const Address interpreter = memory_.at(runtime_ + python_.first_interpreter);
    const Word generation = memory_.at(interpreter + python_.code_generation);
    if (std::exchange(generation_, generation) != generation || stacks_.size() + types_.size() > kMostKept) {
      codes_.clear();
      stacks_.clear();
      types_.clear();
    }
    bool all_whole = true;
    Address thread = memory_.at(interpreter + python_.first_thread);
    for (std::size_t i = 0; thread != 0 && i < kMostThreads; ++i, thread = memory_.at(thread + python_.next_thread))
      all_whole = list_newest(thread + task_.threads_tasks, add) && all_whole;
    has_listed_all_ = has_listed_all_ || all_whole;
  }

  Look look(Address task, const Look& last) override {
    Chain chain = chain_of(task);
    if (chain.look.state != Look::State::suspended) return chain.look;
    if (last.stack && last.version == chain.look.version) return last;
    std::shared_ptr<const TaskStack>& known = stacks_[chain.places];
    if (!known) known = stack_of(chain);
    if (!known || chain_of(task).look.version != chain.look.version) return {Look::State::torn};
    chain.look.stack = known;
    return chain.look;
  }

 private:
  static constexpr std::size_t kMostKept = 4096;
  enum class Kind : std::uint8_t { other, generator, wrapper, tasks };
  enum FrameState : std::int8_t { kCreated = -3, kSuspended = -2, kDelegating = -1 };
  using Place = std::pair<Address, Address>;  // code and instruction
  struct Chain {
    Look look;
    std::vector<Place> places;  // innermost first
  };

  // New tasks are added at the end of a ring, often where an old one was. Returns whether it came round.
  bool list_newest(Address head, const std::function<bool(Address)>& add) const {
    constexpr std::size_t kKnownInARow = 16;
    Address node = memory_.at<ListNode>(head).previous;
    for (std::size_t i = 0, known = 0; node != head; ++i, node = memory_.at<ListNode>(node).previous) {
      if (node == 0 || i == kMostTasks || known == (has_listed_all_ ? kKnownInARow : kMostKept)) return false;
      known = add(node - task_.node) ? 0 : known + 1;
    }
    return true;
  }

  Kind kind_of(Address object) {
    const Address type = object != 0 ? memory_.at(object + python_.type) : 0;
    const auto [known, is_new] = types_.try_emplace(type);
    if (!is_new) return known->second;
    const std::string bytes = memory_.bytes(memory_.at(type + python_.type_name), 32);
    const std::string_view name = std::string_view(bytes).substr(0, bytes.find('\0'));
    if (name == "coroutine" || name == "generator" || name == "async_generator") known.value() = Kind::generator;
    if (name == "coroutine_wrapper" || name == "async_generator_asend") known.value() = Kind::wrapper;
    if (name == "_asyncio.Task" || name == "_GatheringFuture") known.value() = Kind::tasks;
    return known->second;
  }

  // Appends a task's own frames, and gives the state of the outermost.
  std::int8_t add_frames(Address object, std::vector<Place>& places) {
    const std::size_t first = places.size();
    std::int8_t outermost = 0;
    for (std::size_t step = 0; step < kMostFrames; ++step) {
      const Kind kind = kind_of(object);
      if (kind == Kind::wrapper) {
        object = memory_.at(object + python_.object_bytes);
        continue;
      }
      if (kind != Kind::generator) break;
      const std::string generator = memory_.bytes(object, python_.generator_frame + python_.frame_bytes);
      const auto field = [&](Word offset) { return elf::load<Address>(generator, python_.generator_frame + offset); };
      const auto state = elf::load<std::int8_t>(generator, python_.generator_state);
      if (places.size() == first) outermost = state;
      if (state >= 0) break;
      places.emplace_back(field(python_.code) & ~kPointerTags, field(python_.instruction));
      if (state != kDelegating) break;
      object = memory_.at(field(python_.stack_pointer) - sizeof(Address)) & ~kPointerTags;
    }
    std::reverse(places.begin() + static_cast<std::ptrdiff_t>(first), places.end());
    return outermost;
  }

  // Of several, any one.
  Address awaiter_of(std::string_view task) const {
    constexpr Word kMostEntries = 32;
    const auto awaiter = elf::load<Address>(task, task_.awaited_by);
    if (awaiter == 0 || elf::load<char>(task, task_.awaited_by_is_set) == 0) return awaiter;
    struct Entry {
      Address key;
      std::int64_t hash;  // -1 once it is removed
    };
    const Word entries = std::min(memory_.at(awaiter + python_.set_mask) + 1, kMostEntries);
    const std::string table = memory_.bytes(memory_.at(awaiter + python_.set_table), entries * sizeof(Entry));
    for (std::size_t at = 0; at < table.size(); at += sizeof(Entry))
      if (const auto entry = elf::load<Entry>(table, at); entry.key != 0 && entry.hash != -1) return entry.key;
    return 0;
  }

  Chain chain_of(Address address) {
    std::string task = memory_.bytes(address, task_.bytes);
    const auto node = elf::load<ListNode>(task, task_.node);
    if (node.next == 0 || memory_.at<ListNode>(node.next).previous != address + task_.node) return {};
    // The future that it waits for is the field before its coroutine.
    const auto future = elf::load<Address>(task, task_.coroutine - sizeof(Address));
    Chain chain{{Look::State::active, address, future, future == 0}};
    if (kind_of(future) == Kind::tasks || add_frames(elf::load<Address>(task, task_.coroutine), chain.places) >= 0)
      return chain;
    const auto innermost = code_at(chain.places.front().first);
    if (innermost && innermost->function.file.ends_with("/asyncio/taskgroups.py")) return chain;
    chain.look.state = Look::State::suspended;
    for (std::size_t step = 0; step < kMostFrames && chain.places.size() < kMostFrames; ++step) {
      const Address awaiter = awaiter_of(task);
      if (awaiter == 0) break;
      task = memory_.bytes(awaiter, task_.bytes);
      if (elf::load<char>(task, task_.is_task) != 0)
        add_frames(elf::load<Address>(task, task_.coroutine), chain.places);
    }
    for (const auto& [code, instruction] : chain.places)
      chain.look.version = (chain.look.version ^ instruction) * 0x9e3779b97f4a7c15;
    return chain;
  }

  std::string text_at(Address address) const {
    constexpr Word kWiderHeader = 16;
    const std::string head = memory_.bytes(address, python_.ascii_data);
    const unsigned state = elf::load<std::uint16_t>(head, python_.text_state) >> (python_.free_threaded != 0 ? 8 : 2);
    const std::size_t width = state & 7;
    if ((state & 8) == 0 || (width != 1 && width != 2 && width != 4)) return {};
    const Word length = std::min<Word>(elf::load<Word>(head, python_.text_length), SKL_MAX_NAME_BYTES / width);
    const Address data = address + python_.ascii_data + ((state & 16) != 0 ? 0 : kWiderHeader);
    return runtimes::to_utf8(memory_.bytes(data, length * width), width);
  }

  std::shared_ptr<const runtimes::ScriptCode> code_at(Address address) {
    constexpr Word kLongestLineTable = 64 * kKiB;
    if (const auto known = codes_.find(address); known != codes_.end()) return known->second;
    const std::string raw = memory_.bytes(address, python_.code_bytes);
    runtimes::ScriptCode code{.function = {text_at(elf::load<Address>(raw, python_.qualified_name)),
                                           text_at(elf::load<Address>(raw, python_.file)),
                                           elf::load<std::uint32_t>(raw, python_.first_line)}};
    if (code.function.function.empty()) return nullptr;
    const auto table = elf::load<Address>(raw, python_.lines);
    const std::string lines = memory_.bytes(table + python_.bytes_data,
                                            std::min(memory_.at(table + python_.bytes_length), kLongestLineTable));
    runtimes::RawCode parts{.first_line = code.function.line, .version = 314};
    parts.parts[SKL_CODE_LINES] = lines;
    code.lines = runtimes::kPython.decode_lines(parts);
    code.identity = runtimes::identity_of(runtimes::kPython, code.function);
    return codes_[address] = std::make_shared<runtimes::ScriptCode>(std::move(code));
  }

  std::shared_ptr<const TaskStack> stack_of(const Chain& chain) {
    static const auto python = std::make_shared<runtimes::Interpreter>(runtimes::Interpreter{&runtimes::kPython});
    const auto script =
        std::make_shared<runtimes::ScriptStack>(runtimes::MappedInterpreter{python}, SKL_SCRIPT_COMPLETE);
    for (const auto& [address, instruction] : chain.places) {
      const auto code = code_at(address);
      if (!code) return nullptr;
      // Without the GIL, the instruction may be in a thread's own copy of the code.
      const Word position = instruction - address - python_.instructions;
      script->frames.push_back({code, position < kMiB ? code->line_at(static_cast<std::uint32_t>(position)) : 0});
    }
    const bool is_whole = chain.places.size() < kMostFrames;
    return std::make_shared<TaskStack>(
        TaskStack{{.script = script, .is_complete = is_whole}, is_whole ? SKL_END_COMPLETE : SKL_END_DEPTH_LIMIT});
  }

  Memory memory_;
  Address runtime_;
  PythonOffsets python_;
  TaskOffsets task_;
  bool has_listed_all_ = false;
  Word generation_ = 0;  // rises when code is freed
  IdMap<Address, Kind> types_;
  IdMap<Address, std::shared_ptr<const runtimes::ScriptCode>> codes_;
  std::map<std::vector<Place>, std::shared_ptr<const TaskStack>> stacks_;
};

}  // namespace
}  // namespace asyncio

std::unique_ptr<Scheduler> attach_to_asyncio(Address runtime, Address asyncio, Memory memory) {
  using namespace asyncio;
  const auto python = memory.at<PythonOffsets>(runtime);
  const auto task = memory.at<TaskOffsets>(asyncio);
  const Word largest =
      std::max({task.bytes, python.generator_frame, python.frame_bytes, python.code_bytes, python.ascii_data});
  if (python.version >> 16 != 0x030e || task.bytes == 0 || largest > kLargestObject) return nullptr;
  return std::make_unique<Tasks>(runtime, python, task, std::move(memory));
}

}  // namespace skewless::capture::tasks
