// Go's goroutines, from 1.17 on. It needs no symbols: the runtime's code leads to its list of them, and to its own
// description of their type.
#pragma once

#include <map>
#include <optional>

#include "abi/goroutines.h"
#include "capture/features/tasks/scheduler.h"
#include "core/base/id_map.h"
#include "core/elf/gopclntab.h"

namespace skewless::capture::tasks {

// What all processes of one executable share.
class GoProgram {
 public:
  // Null if it is none. The descriptor must outlive the result.
  static std::shared_ptr<GoProgram> open(int fd);
  GoProgram(elf::ElfFile file, const elf::GoTable& table) : file_(std::move(file)), table_(table) {}

  // The addresses that may be among a function's operands.
  std::vector<ElfAddress> addresses_in(std::string_view function) const;

  struct Frame {
    std::int32_t bytes = -1;  // below its return address; negative if unknown
    bool is_outermost = false;
    bool interrupts = false;  // its caller made no call
    ElfAddress entry = 0;
  };
  Frame frame_at(ElfAddress address);

 private:
  elf::ElfFile file_;
  elf::GoTable table_;
  IdMap<ElfAddress, Frame> frames_;
};

class Goroutines final : public Scheduler {
 public:
  // Null until the runtime has started, and if it is not understood.
  static std::unique_ptr<Goroutines> attach(std::shared_ptr<GoProgram> program, Address bias, Memory memory);
  explicit Goroutines(Memory memory) : memory_(std::move(memory)) {}

  const skl_go_layout& layout() const { return layout_; }
  void find_new(const std::function<bool(Address)>& add) override;
  Look look(Address task, const Look& last) override;

 private:
  struct Field {
    std::uint64_t offset = 0;
    Address type = 0;
  };
  using Fields = std::map<std::string, Field, std::less<>>;

  Fields fields_of(Address type) const;
  bool find_layout();
  bool find_list();
  Look state_of(std::string_view g) const;
  TaskStack walk(const skl_g& g);

  Memory memory_;
  std::shared_ptr<GoProgram> program_;
  Address bias_ = 0;
  Address list_ = 0;  // runtime.allgs, which only grows
  std::size_t listed_ = 0;
  skl_go_layout layout_{};
  std::size_t status_ = 0, switches_ = 0, g_bytes_ = 0;
  std::map<std::vector<Address>, std::shared_ptr<const TaskStack>> stacks_;  // most goroutines have one of a few
};

}  // namespace skewless::capture::tasks
