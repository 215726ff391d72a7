#include "capture/features/waits/wakers.h"

#include <algorithm>

#include "core/base/strings.h"

namespace skewless::capture {
namespace {

enum Clue : std::uint8_t {
  kInInterrupt = 1,
  kBackInTask = 2,  // on its way out of an interrupt, a task does work of its own
  kKernelThread = 4,
  kTimerWork = 8,
  kDiskWork = 16,
  kNetworkWork = 32,
};

unsigned clues_in(std::string_view function) {
  const auto clue = [&](unsigned found, Texts prefixes) { return starts_with_any(function, prefixes) ? found : 0U; };
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return clue(kInInterrupt,
              {"handle_softirqs", "do_softirq", "handle_irq_event", "handle_percpu", "hrtimer_interrupt", "sysvec_",
               "asm_sysvec_", "common_interrupt", "asm_common_interrupt", "gic_handle_irq", "do_interrupt_handler",
               "el1h_64_irq", "flush_smp_call_function_queue", "irq_work_", "fred_extint", "do_idle", "irq_thread"}) |
         clue(kBackInTask, {"irqentry_exit", "exit_to_user_mode", "do_notify_resume", "get_signal", "task_work_run"}) |
         clue(kKernelThread, {"kthread"}) |
         clue(kTimerWork, {"hrtimer_wakeup", "hrtimer_run_queues", "process_timeout", "call_timer_fn", "run_timers"}) |
         clue(kDiskWork, {"blk_", "bio_endio", "scsi_", "nvme_", "virtblk_", "jbd2_", "kjournald", "iomap_", "ext4_",
                          "xfs_", "xlog_", "btrfs_", "folio_end_writeback", "end_page_writeback", "wb_workfn"}) |
         clue(kNetworkWork, {"net_rx_action", "net_tx_action", "napi_", "tcp_", "udp_", "sock_def_", "rpc_"});
}

}  // namespace

recording::WakerKind WakerKinds::of(std::span<const Address> frames) {
  using recording::WakerKind;
  unsigned clues = 0;
  bool has_names = false;
  for (const Address frame : frames) {
    constexpr unsigned kNamed = 128;
    const auto [known, added] = clues_.try_emplace(frame);
    if (added) {
      const std::string name = recorder_.name_kernel_address(frame - 1);
      known.value() = name.empty() ? 0 : kNamed | clues_in(name);
    }
    has_names = has_names || known->second != 0;
    clues |= known->second;
    // What lies below is the work that was interrupted.
    if ((clues & (kInInterrupt | kBackInTask)) != 0) break;
  }
  if (!has_names) return WakerKind::unknown;
  if ((clues & (kInInterrupt | kKernelThread)) == 0) return WakerKind::thread;
  if ((clues & kDiskWork) != 0) return WakerKind::disk;
  if ((clues & kNetworkWork) != 0) return WakerKind::network;
  if ((clues & kTimerWork) != 0) return WakerKind::timer;
  return (clues & kInInterrupt) != 0 ? WakerKind::interrupt : WakerKind::thread;
}

}  // namespace skewless::capture
