// Loading the programs that read interpreters' frames, and telling them of processes. See bpf/walk/script_frames.h.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "abi/scripts.h"
#include "capture/kernel/sampler.h"

struct bpf_object;

namespace skewless::kernel {

// Whether this kernel lets a function make a tail call, which is how a reader is entered.
bool can_call_script_readers();

// Until one is loaded, this costs nothing.
class ScriptReaders {
 public:
  explicit ScriptReaders(Sampler& sampler) : sampler_(sampler) {}
  ~ScriptReaders();

  // Makes the BPF object the reader with this number, unless that has been tried. False if it cannot run here.
  bool load(std::uint32_t number, std::string_view object);
  // False if there is no room. The reader must have been loaded.
  bool add_process(Pid pid, skl_script_process process, const skl_script_layout& layout);
  // Has the kernel send a snapshot of each stack that reaches code without unwind information.
  bool defer_process(Pid pid);
  void remove_process(Pid pid);
  // From now on all code has new keys, and so is sent again.
  void forget_sent_code();

 private:
  struct Reader {
    bool tried = false;
    std::unique_ptr<bpf_object, void (*)(bpf_object*)> object{nullptr, nullptr};
    std::vector<skl_script_layout> layouts;
  };
  bool set_process(Pid pid, const skl_script_process& process);

  Sampler& sampler_;
  std::array<Reader, SKL_MAX_SCRIPT_READERS> readers_;
  std::uint32_t epoch_ = 0;
};

}  // namespace skewless::kernel
