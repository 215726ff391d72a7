// Finishing a stack that the kernel has not walked to its end, whichever source it came from.
#pragma once

#include "core/pipeline/pipeline.h"
#include "core/unwind/walk.h"

namespace skewless::pipeline {

// A copy of a thread's stack, and the frame from which to walk it. It reaches no file.
struct Snapshot {
  skl_frame frame{};
  skl_registers registers{};  // of the sampled frame
  std::vector<unwind::StackRange> ranges;
  bool is_cut = false;  // the stack goes on beyond them
};

// Where its frames lie on the native stack, a virtual machine's reader alternates with the walk.
struct VmReader {
  skl_vm_code code{};
  // Moves the snapshot's frame on, and appends to the frames. It clears `code` if the walk is to go on alone.
  std::function<skl_stack_end(skl_vm_code& code)> run_pass;
};

// Appends to `frames`, which has those below the snapshot's frame. Gives nothing if a table is yet to be built and it
// may wait; call it again then.
std::optional<skl_stack_end> walk_snapshot(Pipeline& pipeline, const process::Process& process, Nanos time,
                                           Snapshot& snapshot, std::vector<Address>& frames, bool may_wait,
                                           VmReader vm = {});

// Code without frame pointers leads anywhere, so a chain of them ends before its first caller outside code. `chain` has
// return addresses if `adjustment` is 1, and lookup addresses if it is 0.
void take_frame_pointer_chain(const process::Process& process, Nanos time, std::span<const Address> chain,
                              Address adjustment, std::vector<Address>& frames);

// The label of a stack whose walk has ended this way.
skl_stack_end label_of(const Pipeline& pipeline, const process::Process& process, Nanos time, StackView stack,
                       skl_stack_end end);

}  // namespace skewless::pipeline
