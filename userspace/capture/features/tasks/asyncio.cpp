// The suspended tasks of asyncio. bpf/runtimes/python/tasks.h reads their frames.
#include <algorithm>

#include "capture/features/tasks/scheduler.h"
#include "capture/runtimes/common/host_reader.h"
#include "capture/runtimes/common/kinds.h"
#include "core/base/id_map.h"
#include "runtimes/python/tasks.h"

namespace skewless::capture::tasks {
namespace asyncio {
namespace {

struct ListNode {
  Address next, previous;
};

bool awaits_tasks(const recording::SourceFrame& innermost) {
  return innermost.file.ends_with("/asyncio/taskgroups.py") ||
         (innermost.function == "_wait" && innermost.file.ends_with("/asyncio/tasks.py"));
}

// Pages of a process's memory, as they were when first asked for. Small objects that were made together share pages.
class PageCache {
 public:
  void clear() { numbers_ = {}; }

  // All reads until the next clear() must be of the same memory.
  bool read(const Memory& memory, void* to, std::size_t size, Address address) {
    const Address number = address / kPage;
    if (number == 0) return false;
    if (address % kPage + size > kPage) return memory.read(to, size, address);
    const std::size_t slot = number % kSlots;
    if (numbers_[slot] != number) numbers_[slot] = memory.read(pages_[slot].data(), kPage, number * kPage) ? number : 0;
    if (numbers_[slot] != 0) std::memcpy(to, &pages_[slot][address % kPage], size);
    return numbers_[slot] != 0;
  }

 private:
  static constexpr std::size_t kPage = 4 * kKiB;
  static constexpr std::size_t kSlots = 251;

  std::array<Address, kSlots> numbers_{};
  std::array<std::array<char, kPage>, kSlots> pages_{};
};

// A process's turn has one for its looks, and one for the second looks that confirm them.
std::array<PageCache, 2> caches;

class Tasks final : public Scheduler {
 public:
  Tasks(const skl_script_layout& layout, Address bias, const runtimes::ProcessWords& module, Memory memory)
      : memory_(std::move(memory)) {
    reader_.layout = layout;
    reader_.task.salt = 1;
    reader_.task.process.bias = bias;
    std::ranges::copy(module, reader_.task.process.addresses);
    reader_.read = [this](void* to, std::size_t bytes, Address address) {
      return cache_->read(memory_, to, bytes, address);
    };
    reader_.was_sent = [this](std::uint64_t key) { return codes_.contains(key); };
    reader_.send = [this](std::string_view record) {
      codes_[reader_.key] =
          std::make_shared<runtimes::ScriptCode>(runtimes::parse_script_code(runtimes::kPython, record));
    };
  }

  bool is_readable() const { return python_.generator_frame != 0 && task_.task_bytes != 0; }

  void find_new(const std::function<bool(Address)>& add) override {
    constexpr std::size_t kMostThreads = 512;
    for (PageCache& cache : caches) cache.clear();
    const Address interpreter = memory_.at(reader_.task.process.bias + python_.runtime + python_.runtime_interpreters);
    const auto generation = skl_mix(interpreter, memory_.at(interpreter + python_.interpreter_freed_code));
    if (std::exchange(reader_.own[PYTHON_GENERATION], generation) != generation ||
        codes_.size() + stacks_.size() + types_.size() > kMostKept) {
      ++reader_.task.salt;
      codes_.clear();
      stacks_.clear();
      types_.clear();
    }
    bool all_whole = true;
    Address thread = memory_.at(interpreter + python_.interpreter_threads);
    for (std::size_t i = 0; thread != 0 && i < kMostThreads; ++i, thread = memory_.at(thread + python_.thread_next))
      all_whole = list_newest(thread + task_.thread_tasks, add) && all_whole;
    has_listed_all_ = has_listed_all_ || all_whole;
  }

  Look look(Address task, const Look& last) override {
    cache_ = &caches.front();
    Look look = walk(task);
    if (look.state != Look::State::suspended) return look;
    if (last.stack && last.version == look.version && last.id == look.id) return last;
    std::shared_ptr<const TaskStack>& known = stacks_[reader_.stack_hash];
    if (!known) known = stack_found();
    look.stack = known;
    cache_ = &caches.back();
    return walk(task).version == look.version ? look : Look{Look::State::torn};
  }

 private:
  static constexpr std::size_t kMostKept = 4096;

  template <typename Plain = Address>
  Plain at(Address address) {
    Plain value{};
    return cache_->read(memory_, &value, sizeof value, address) ? value : Plain{};
  }

  // New tasks are added at the end of a ring, often where an old one was. Returns whether it came round.
  bool list_newest(Address head, const std::function<bool(Address)>& add) const {
    constexpr std::size_t kKnownInARow = 16;
    Address node = memory_.at<ListNode>(head).previous;
    for (std::size_t i = 0, known = 0; node != head; ++i, node = memory_.at<ListNode>(node).previous) {
      if (node == 0 || i == kMostTasks || known == (has_listed_all_ ? kKnownInARow : kMostKept)) return false;
      known = add(node - task_.task_node) ? 0 : known + 1;
    }
    return true;
  }

  bool is_listed(Address task) const {
    const Address node = task + task_.task_node, next = memory_.at<ListNode>(node).next;
    return next != 0 && memory_.at<ListNode>(next).previous == node;
  }

  bool stands_for_tasks(Address future) {
    if (future == 0) return false;
    const Address type = at(future + python_.object_type);
    const auto [known, is_new] = types_.try_emplace(type);
    if (!is_new) return known->second;
    constexpr std::string_view kGather{"_GatheringFuture", sizeof "_GatheringFuture"};
    return known.value() = at<std::uint8_t>(future + task_.task_is_task) == 1 ||
                           memory_.bytes(memory_.at(type + python_.type_name), kGather.size()) == kGather;
  }

  // Leaves the frames of a suspended one in found_.
  Look walk(Address address) {
    const Address node = address + task_.task_node, next = at<ListNode>(node).next;
    // Pages of different moments could make it seem gone, and then it would never be looked at again.
    if (at<ListNode>(next).previous != node && !is_listed(address)) return {};
    // The future that it waits for is the field before its coroutine.
    const Address future = at(address + task_.task_coroutine - sizeof(Address));
    // One task after another has the same address. Its name, unless it was given one, is a number that it alone has.
    const Address digits = at(address + task_.task_name) + python_.object_size + sizeof(Address);
    const std::uint64_t id = address ^ std::uint64_t{at<std::uint16_t>(digits)} << 48;
    Look active{Look::State::active, id, future, future == 0};
    if (stands_for_tasks(future)) return active;

    skl_start_walk(&reader_);
    python_enter_task(&reader_, address, at(address + task_.task_coroutine));
    const python_chain& chain = *python_chain_of(&reader_);
    int end = SKL_SCRIPT_GOES_ON;
    for (std::size_t step = 0; step < SKL_MAX_SCRIPT_STEPS && end == SKL_SCRIPT_GOES_ON && chain.task != 0; ++step) {
      if (reader_.count == 0 && chain.awaited == 0 && chain.depth == 0) return active;
      end = skl_take_step(&reader_, &found_, runtimes::kPython.step(&reader_));
    }
    skl_end_walk(&reader_, &found_, chain.task == 0 ? SKL_SCRIPT_COMPLETE : end);
    if (found_.count == 0) return {Look::State::torn};
    if (awaits_tasks(codes_.at(found_.frames[0].code)->function)) return active;
    std::uint64_t version = future;
    for (const skl_script_frame& frame : std::span(found_.frames, found_.count))
      version = skl_mix(version, codes_.at(frame.code)->identity + frame.position);
    return {Look::State::suspended, id, version, future == 0};
  }

  std::shared_ptr<const TaskStack> stack_found() const {
    static const auto python = std::make_shared<runtimes::Interpreter>(runtimes::Interpreter{&runtimes::kPython});
    const auto script =
        std::make_shared<runtimes::ScriptStack>(runtimes::MappedInterpreter{python}, SKL_SCRIPT_COMPLETE);
    for (const skl_script_frame& frame : std::span(found_.frames, found_.count))
      script->frames.push_back({codes_.at(frame.code), codes_.at(frame.code)->line_at(frame.position)});
    const bool is_whole = found_.end == SKL_SCRIPT_COMPLETE;
    return std::make_shared<TaskStack>(
        TaskStack{{.script = script, .is_complete = is_whole}, is_whole ? SKL_END_COMPLETE : SKL_END_DEPTH_LIMIT});
  }

  Memory memory_;
  PageCache* cache_ = caches.data();
  runtimes::HostReader reader_{};
  const python_layout& python_ = *python_layout_of(&reader_);
  const python_task_layout& task_ = *python_task_layout_of(&reader_);
  skl_script_stack found_{};
  bool has_listed_all_ = false;
  IdMap<Address, bool> types_;
  IdMap<std::uint64_t, std::shared_ptr<const runtimes::ScriptCode>> codes_;  // by key
  IdMap<std::uint64_t, std::shared_ptr<const TaskStack>> stacks_;            // by hash
};

}  // namespace
}  // namespace asyncio

std::unique_ptr<Scheduler> attach_to_asyncio(const runtimes::InterpreterBuild& build, Address bias,
                                             const runtimes::ProcessWords& module, Memory memory) {
  if (!build.layout) return nullptr;
  auto tasks = std::make_unique<asyncio::Tasks>(*build.layout, bias, module, std::move(memory));
  return tasks->is_readable() ? std::move(tasks) : nullptr;
}

}  // namespace skewless::capture::tasks
