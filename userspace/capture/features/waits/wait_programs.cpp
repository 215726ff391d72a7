#include "capture/features/waits/wait_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>

#include "abi/events.h"
#include "core/base/fd.h"
#include "core/elf/bytes.h"
#include "sampler.skel.h"

namespace skewless::capture {
namespace {

std::string read_iterator(const bpf_link* link) {
  const Fd iterator(check(bpf_iter_create(bpf_link__fd(link)), "list the threads that wait"));
  std::string bytes;
  char buffer[32 * kKiB];
  for (ssize_t size = 0; (size = read(iterator.get(), buffer, sizeof buffer)) != 0;) {
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    bytes.append(buffer, static_cast<std::size_t>(check(size, "list the threads that wait")));
  }
  return bytes;
}

}  // namespace

kernel::FeatureParts WaitPrograms::configure(sampler_bpf& bpf, std::size_t) {
  const auto& programs = bpf.progs;
  return {.walkers = {programs.on_switch, programs.on_return, programs.on_waking},
          .others = {programs.on_new_thread, programs.list_sleepers},
          .maps = {bpf.maps.waiters, bpf.maps.switch_states},
          .contexts = 2};
}

void WaitPrograms::attach(const std::vector<int>& cpus) {
  const int waiters = bpf_map__fd(bpf_.maps.waiters);
  for (__u64 task = 0; bpf_map_get_next_key(waiters, nullptr, &task) == 0;) bpf_map_delete_elem(waiters, &task);
  std::ranges::fill(bpf_.bss->ignored_cpus, cpus.empty() ? __u8{0} : __u8{0xff});
  for (const int cpu : cpus) bpf_.bss->ignored_cpus[cpu / 8] &= static_cast<__u8>(~(1U << cpu % 8));

  const auto& programs = bpf_.progs;
  for (const bpf_program* program :
       {programs.list_sleepers, programs.on_return, programs.on_waking, programs.on_switch, programs.on_new_thread}) {
    const bool optional = program == programs.on_return;
    Link link(optional && kernel::is_assumed_older_than(6, 15) ? nullptr : bpf_program__attach(program),
              bpf_link__destroy);
    if (optional) bpf_.bss->walks_on_return = link != nullptr;
    if (!link && !optional) fail("cannot follow waits: {}. Record without --off-cpu.", reason(errno));
    links_.push_back(std::move(link));
  }
}

std::vector<Sleeper> WaitPrograms::sleepers() const {
  std::vector<Sleeper> sleepers;
  const std::string bytes = read_iterator(links_.front().get());
  for (std::string_view rest = bytes; rest.size() >= sizeof(skl_sleeper);) {
    const auto head = elf::load<skl_sleeper>(rest, 0);
    rest.remove_prefix(sizeof head);
    std::vector<Address> kernel(head.kernel_frames);
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(kernel.data()), kernel.size() * sizeof(Address)));
    sleepers.push_back({head, std::move(kernel)});
  }
  return sleepers;
}

void WaitPrograms::follow(const Sleeper& sleeper, Nanos time) {
  skl_waiter waiter{.wait = sleeper.wait};
  waiter.wait.since = static_cast<__u64>(time);
  if (sleeper.wait.woken != 0) waiter.wait.woken = waiter.wait.since;
  // It is there already if it has run and left again since it was listed.
  bpf_map_update_elem(bpf_map__fd(bpf_.maps.waiters), &sleeper.task, &waiter, BPF_NOEXIST);
}

bool WaitPrograms::still_waits(const Sleeper& sleeper) const {
  skl_waiter waiter{};
  return bpf_map_lookup_elem(bpf_map__fd(bpf_.maps.waiters), &sleeper.task, &waiter) == 0 &&
         waiter.wait.since == sleeper.wait.since;
}

}  // namespace skewless::capture
