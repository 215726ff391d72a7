#include "capture/features/requests/feature.h"

#include <bpf/libbpf.h>

#include <cstring>

#include "abi/events.h"
#include "abi/heap_probes.h"
#include "capture/features/requests/exchanges.h"
#include "capture/kernel/requirements.h"
#include "capture/kernel/shared_memory.h"
#include "sampler.skel.h"

namespace skewless::capture {
namespace {

kernel::FeatureParts configure_requests(sampler_bpf& bpf, std::size_t) {
  const auto& programs = bpf.progs;
  return {
      .walkers = {programs.on_reply},
      .others = {programs.on_data_ready, programs.on_socket_read, programs.on_socket_write, programs.on_call_return},
      .maps = {bpf.maps.arrivals, bpf.maps.reply_states},
      .contexts = SKL_REPLY_CONTEXT + 1};
}

class RequestHooks final : public pipeline::Hooks {
 public:
  explicit RequestHooks(const BpfParts& parts) : pipeline_(parts.pipeline), bpf_(parts.sampler.object()) {
    parts.ring.on_bytes(SKL_RECORD_SOCKET_CALL, [this](std::string_view record) {
      skl_socket_call call;
      record.copy(reinterpret_cast<char*>(&call), sizeof call);
      exchanges_.add(call);
    });
    parts.ring.on_stack(SKL_RECORD_REPLY_STACK, [this](const FinishedStack& finished) {
      exchanges_.add_reply_stack(finished.thread->tid, finished.sample.time, finished.stack, finished.sample.end);
    });
  }

  void start(Nanos) override {
    exchanges_.forget_all();
    const auto& programs = bpf_.progs;
    if (!kernel::is_assumed_older_than(6, 3) && attach(programs.on_data_ready, "sk_data_ready") &&
        watch_writes(programs.on_socket_write, "sock_send_length") &&
        attach(programs.on_socket_read, "sock_recv_length"))
      return;
    links_.clear();
    if (!watch_writes(programs.on_call_return, "sys_exit"))
      fail("cannot follow requests: {}. Record without --requests.", reason(errno));
    if (!std::exchange(told_of_old_kernel_, true))
      pipeline_.tell_for_good(
          "Before Linux 6.3, a request begins when it is read: its time in the socket is missing, and requests that "
          "overlap on one connection, as under HTTP/2, are not noticed.");
  }
  void drained(Nanos since, Nanos until) override {
    const __u32 lost = kernel::load_acquire(bpf_.bss->socket_calls_lost);
    pipeline_.recorder.add_loss({recording::LossKind::socket_calls, since, until, lost - std::exchange(lost_, lost)});
    exchanges_.record_settled(until);
  }
  void end_recording() override { exchanges_.record_all(); }
  void end_segment(Nanos, Nanos drained_until) override { exchanges_.close_quiet(drained_until); }
  void stop(Nanos) override {
    stopped_ = now();
    links_.clear();
  }
  void settle(Nanos) override { exchanges_.give_up(stopped_); }

 private:
  bool attach(const bpf_program* program, const char* tracepoint) {
    return links_.emplace_back(bpf_program__attach_raw_tracepoint(program, tracepoint), bpf_link__destroy) != nullptr;
  }
  // A tracepoint's programs run in the order in which they were attached.
  bool watch_writes(const bpf_program* program, const char* tracepoint) {
    return attach(program, tracepoint) && attach(bpf_.progs.on_reply, tracepoint);
  }

  pipeline::Pipeline& pipeline_;
  sampler_bpf& bpf_;
  Exchanges exchanges_{pipeline_};
  std::vector<std::unique_ptr<bpf_link, int (*)(bpf_link*)>> links_;
  __u32 lost_ = 0;
  Nanos stopped_ = 0;
  bool told_of_old_kernel_ = false;
};

}  // namespace

BpfFeature request_feature() {
  return {configure_requests, [](const BpfParts& parts) { parts.pipeline.add(std::make_unique<RequestHooks>(parts)); }};
}

}  // namespace skewless::capture
