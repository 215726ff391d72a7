// Go's goroutines, from 1.17 on. It needs no symbols: the runtime's code leads to its list of them, and to its own
// description of their type.
#include <bpf/bpf.h>

#include <algorithm>
#include <map>

#include "abi/goroutines.h"
#include "capture/features/tasks/scheduler.h"
#include "core/base/id_map.h"
#include "core/elf/bytes.h"
#include "core/elf/find_symbol.h"
#include "core/elf/gopclntab.h"

namespace skewless::capture::tasks {
namespace {

constexpr bool kIsArm64 = SKL_ARM64 != 0;

struct GoSlice {
  Address items;
  std::uint64_t length, capacity;
};

// Any bytes that look like an operand relative to the instruction pointer will do, since each result is checked.
void find_x86_addresses(std::string_view code, ElfAddress start, std::vector<ElfAddress>& found) {
  for (std::size_t at = 0; at + 5 <= code.size(); ++at)
    if ((code[at] & 0xc7) == 0x05)
      found.push_back(start + at + 5 + static_cast<ElfAddress>(std::int64_t{elf::load<std::int32_t>(code, at + 1)}));
}

// An ADRP, and then an ADD or a load of 64 bits.
void find_arm64_addresses(std::string_view code, ElfAddress start, std::vector<ElfAddress>& found) {
  for (std::size_t at = 0; at + 8 <= code.size(); at += 4) {
    const auto first = elf::load<std::uint32_t>(code, at), second = elf::load<std::uint32_t>(code, at + 4);
    if ((first & 0x9f000000) != 0x90000000) continue;
    const std::int64_t pages = static_cast<std::int32_t>((first & 0xffffe0) << 8 | (first >> 29 & 3) << 11) >> 11;
    const ElfAddress scale = (second & 0xffc00000) == 0x91000000 ? 1 : 8;
    found.push_back(((start + at) & ~ElfAddress{0xfff}) + static_cast<ElfAddress>(pages * 4096) +
                    (second >> 10 & 0xfff) * scale);
  }
}

}  // namespace

// What all processes of one executable share.
class GoProgram {
 public:
  struct Frame {
    std::int32_t bytes = -1;  // below its return address; negative if unknown
    bool is_outermost = false;
    bool interrupts = false;  // its caller made no call
    ElfAddress entry = 0;
  };

  GoProgram(elf::ElfFile file, const elf::GoTable& table) : file_(std::move(file)), table_(table) {}

  // The addresses that may be among a function's operands.
  std::vector<ElfAddress> addresses_in(std::string_view name) const {
    std::vector<ElfAddress> found;
    for (std::size_t i = 0; i < table_.size(); ++i) {
      const elf::GoTable::Function function = table_.function(i);
      if (function.name != name) continue;
      const std::uint64_t size = std::min<std::uint64_t>(function.end - function.entry, 4 * kKiB);
      (kIsArm64 ? find_arm64_addresses : find_x86_addresses)(elf::bytes_at(file_, function.entry, size), function.entry,
                                                             found);
      break;
    }
    return found;
  }

  Frame frame_at(ElfAddress address) {
    if (const auto known = frames_.find(address); known != frames_.end()) return known->second;
    const std::optional<elf::GoTable::Function> function = table_.function_at(address);
    if (!function) return {};
    Frame frame{.is_outermost = (function->flags & elf::GoTable::kTopFrame) != 0,
                .interrupts = function->name == "runtime.asyncPreempt",
                .entry = function->entry};
    for (const elf::GoTable::Run& run : table_.sp_deltas(*function))
      if (run.start <= address && address < run.end) frame.bytes = run.value;
    return frames_[address] = frame;
  }

 private:
  elf::ElfFile file_;
  elf::GoTable table_;
  IdMap<ElfAddress, Frame> frames_;
};

namespace {

class Goroutines final : public Scheduler {
 public:
  Goroutines(std::shared_ptr<GoProgram> program, Address bias, Memory memory)
      : memory_(std::move(memory)), program_(std::move(program)), bias_(bias) {}

  std::optional<skl_go_layout> attach() { return find_list() && find_layout() ? std::optional(layout_) : std::nullopt; }

  void find_new(const std::function<bool(Address)>& add) override {
    const auto list = memory_.at<GoSlice>(list_);
    const std::size_t length = std::min<std::size_t>(list.length, kMostTasks);
    if (length <= listed_) return;
    const std::string added =
        memory_.bytes(list.items + listed_ * sizeof(Address), (length - listed_) * sizeof(Address));
    // It may have been growing.
    if (memory_.at<GoSlice>(list_).items != list.items) return;
    for (std::size_t at = 0; at < added.size() && elf::load<Address>(added, at) != 0; at += sizeof(Address), ++listed_)
      add(elf::load<Address>(added, at));
  }

  Look look(Address task, const Look& last) override {
    constexpr std::size_t kMostStacks = 4096;
    const std::string g = memory_.bytes(task, g_bytes_);
    Look found = state_of(g);
    if (found.state != Look::State::suspended) return found;
    if (last.stack && last.version == found.version) return last;
    TaskStack stack = walk(elf::load<skl_g>(g, 0));
    if (state_of(memory_.bytes(task, g_bytes_)).version != found.version) return {Look::State::torn};
    if (stacks_.size() >= kMostStacks) stacks_.clear();
    std::shared_ptr<const TaskStack>& known = stacks_[stack.frames.user];
    if (!known) known = std::make_shared<TaskStack>(std::move(stack));
    found.stack = known;
    return found;
  }

 private:
  struct Field {
    std::uint64_t offset = 0;
    Address type = 0;
  };
  using Fields = std::map<std::string, Field, std::less<>>;

  // From the description of a struct that the runtime keeps for reflection.
  Fields fields_of(Address type) const {
    constexpr std::size_t kKind = 23, kFields = 56, kMostFields = 128;
    constexpr std::uint8_t kStruct = 25, kKindMask = 31;
    struct Described {
      Address name, type;
      std::uint64_t offset;
    };
    const auto list = memory_.at<GoSlice>(type + kFields);
    Fields fields;
    if ((memory_.at<std::uint8_t>(type + kKind) & kKindMask) != kStruct || list.length > kMostFields) return fields;
    for (std::size_t i = 0; i < list.length; ++i) {
      const auto field = memory_.at<Described>(list.items + i * sizeof(Described));
      fields[memory_.bytes(field.name + 2, memory_.at<std::uint8_t>(field.name + 1))] = {field.offset, field.type};
    }
    return fields;
  }

  bool find_layout() {
    constexpr std::size_t kPointee = 48, kLargestOffset = 2 * kKiB;
    for (const ElfAddress type : program_->addresses_in("runtime.malg")) {
      Fields g = fields_of(bias_ + type);
      if (!g.contains("atomicstatus") || !g.contains("trackingSeq")) continue;
      Fields m = fields_of(memory_.at(g["m"].type + kPointee));
      // Up to Go 1.18, the lowest bit of an offset is a flag.
      const int shift = g["m"].offset == 2 * offsetof(skl_g, m) ? 1 : 0;
      const auto offset = [&](const Field& field) {
        return static_cast<__u16>(std::min<std::uint64_t>(field.offset >> shift, kLargestOffset));
      };
      layout_ = {offset(g["goid"]), offset(g["labels"]), offset(m["curg"]),
                 g.contains("fipsIndicator") ? __u16{0} : __u16{1}};
      status_ = offset(g["atomicstatus"]);
      switches_ = offset(g["trackingSeq"]);
      g_bytes_ = std::max({sizeof(skl_g), status_, switches_, std::size_t{layout_.g_id}}) + sizeof(Address);
      return offset(g["m"]) == offsetof(skl_g, m) && layout_.g_id != 0 && layout_.m_current != 0;
    }
    return false;
  }

  bool find_list() {
    for (const ElfAddress address : program_->addresses_in("runtime.allgadd")) {
      const auto list = memory_.at<GoSlice>(bias_ + address);
      if (list.length == 0 || list.length > list.capacity || list.capacity > 64 * kMostTasks) continue;
      const Address first = memory_.at(list.items);
      if (first != 0 && memory_.at<skl_g>(first).self == first) list_ = bias_ + address;
    }
    return list_ != 0;
  }

  Look state_of(std::string_view g) const {
    enum : std::uint32_t { kRunnable = 1, kInSystemCall = 3, kWaiting = 4, kPreempted = 9, kBeingScanned = 0x1000 };
    const std::uint32_t status = elf::load<std::uint32_t>(g, status_) & ~kBeingScanned;
    const bool runnable = status == kRunnable || status == kPreempted;
    const auto saved = elf::load<skl_g>(g, 0);
    const auto id = elf::load<std::uint64_t>(g, layout_.g_id);
    return {runnable || status == kWaiting || status == kInSystemCall ? Look::State::suspended : Look::State::active,
            id,
            (saved.saved_sp ^ saved.saved_pc << 24 ^ id << 40) * 4096 + std::uint64_t{status % 16} * 256 +
                elf::load<std::uint8_t>(g, switches_),
            runnable};
  }

  TaskStack walk(const skl_g& g) {
    constexpr std::uint64_t kMostBytes = 64 * kKiB;
    const std::string copy = memory_.bytes(g.saved_sp, std::min<std::uint64_t>(g.stack_top - g.saved_sp, kMostBytes));
    TaskStack stack{.end = SKL_END_DEPTH_LIMIT};
    Address pc = g.saved_pc;
    // One that has yet to run is at its function's first instruction.
    bool interrupted = program_->frame_at(pc - bias_).entry == pc - bias_;
    for (std::uint64_t depth = 0; stack.frames.user.size() < kMostFrames;) {
      const Address at = stack.frames.user.emplace_back(interrupted ? pc : pc - 1);
      const GoProgram::Frame frame = program_->frame_at(at - bias_);
      const std::uint64_t bytes = static_cast<std::uint32_t>(frame.bytes);
      const std::uint64_t slot = kIsArm64 ? depth : depth + bytes;
      // On arm64, a function without a frame has its return address in a register.
      const bool is_known = frame.bytes >= (kIsArm64 ? 1 : 0);
      if (frame.is_outermost || !is_known || slot + sizeof pc > copy.size()) {
        stack.end = frame.is_outermost ? SKL_END_COMPLETE : is_known ? SKL_END_SNAPSHOT_LIMIT : SKL_END_NO_UNWIND_INFO;
        break;
      }
      pc = elf::load<Address>(copy, slot);
      interrupted = frame.interrupts;
      depth += bytes + (!kIsArm64 ? sizeof pc : interrupted ? 2 * sizeof pc : 0);
    }
    stack.frames.is_complete = stack.end == SKL_END_COMPLETE;
    return stack;
  }

  Memory memory_;
  std::shared_ptr<GoProgram> program_;
  Address bias_;
  Address list_ = 0;  // runtime.allgs, which only grows
  std::size_t listed_ = 0;
  skl_go_layout layout_{};
  std::size_t status_ = 0, switches_ = 0, g_bytes_ = 0;
  std::map<std::vector<Address>, std::shared_ptr<const TaskStack>> stacks_;  // most goroutines have one of a few
};

}  // namespace

std::shared_ptr<GoProgram> open_go_program(int fd) {
  std::optional<elf::ElfFile> file = elf::ElfFile::open(fd);
  const std::optional<elf::GoTable> table = file ? elf::GoTable::find(*file) : std::nullopt;
  return file && table ? std::make_shared<GoProgram>(std::move(*file), *table) : nullptr;
}

std::unique_ptr<Scheduler> attach_to_go(std::shared_ptr<GoProgram> program, Address bias, Memory memory, int layouts,
                                        Pid pid) {
  auto goroutines = std::make_unique<Goroutines>(std::move(program), bias, std::move(memory));
  const std::optional<skl_go_layout> layout = goroutines->attach();
  if (!layout) return nullptr;
  bpf_map_update_elem(layouts, &pid, &*layout, BPF_ANY);
  return goroutines;
}

}  // namespace skewless::capture::tasks
