// The tasks of one process's runtime. A suspended one is on no thread, so it is read from outside, while all runs on.
#pragma once

#include <unistd.h>

#include <functional>
#include <memory>

#include "core/base/fd.h"
#include "core/base/files.h"
#include "core/pipeline/stack.h"
#include "core/recording/records.h"
#include "core/scripts/interpreter.h"

namespace skewless::capture::tasks {

// A process's memory, which it may change at any time. What cannot be read is 0.
class Memory {
 public:
  explicit Memory(Fd file) : file_(std::move(file)) {}

  std::string bytes(Address address, std::size_t size) const { return read_at(file_.get(), address, size); }
  bool read(void* to, std::size_t size, Address address) const {
    return pread(file_.get(), to, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
  }
  template <typename Plain = Address>
  Plain at(Address address) const {
    Plain value{};
    return read(&value, sizeof value, address) ? value : Plain{};
  }

 private:
  Fd file_;
};

struct TaskStack {
  pipeline::StackCopy frames;
  recording::StackEnd end = SKL_END_COMPLETE;
};

struct Look {
  enum class State : std::uint8_t {
    gone,       // no task will be at its address, unless find_new() gives that again
    active,     // it runs, has ended, or waits only for other tasks
    suspended,  // also if it only lacks a thread
    torn,       // it changed while it was read
  };
  State state = State::gone;
  std::uint64_t id = 0;
  std::uint64_t version = 0;  // differs once it has run
  bool runnable = false;
  std::shared_ptr<const TaskStack> stack;  // of a suspended one
};

class Scheduler {
 public:
  static constexpr std::size_t kMostTasks = 1 << 20;
  static constexpr std::size_t kMostFrames = 256;

  virtual ~Scheduler() = default;
  // Gives at least the tasks that have come since the last call. `add` tells whether the address is new to it.
  virtual void find_new(const std::function<bool(Address)>& add) = 0;
  // `last` is the look before at this address.
  virtual Look look(Address task, const Look& last) = 0;
};

class GoProgram;
// Null if it is none. The descriptor must outlive the result.
std::shared_ptr<GoProgram> open_go_program(int fd);
// Null until the runtime has started, and if it is not understood. The kernel gets its layout in the map `layouts`.
std::unique_ptr<Scheduler> attach_to_go(std::shared_ptr<GoProgram> program, Address bias, Memory memory, int layouts,
                                        Pid pid);

// `module` is what kPython.inspect_module gave. Null for a version whose tasks cannot be read.
std::unique_ptr<Scheduler> attach_to_asyncio(const runtimes::InterpreterBuild& build, Address bias,
                                             const runtimes::ProcessWords& module, Memory memory);

}  // namespace skewless::capture::tasks
