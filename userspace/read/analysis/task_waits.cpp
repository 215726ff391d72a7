#include "read/analysis/wait_names.h"

#include <algorithm>

#include "core/base/strings.h"

namespace skewless::analysis {
namespace {

std::optional<WaitKind> kind_of_goroutine(std::string_view function) {
  if (starts_with_any(function, {"sync.(*WaitGroup).Wait"})) return WaitKind::child;
  if (starts_with_any(function, {"sync.", "internal/sync.", "database/sql.(*DB).conn"})) return WaitKind::lock;
  if (starts_with_any(function, {"net.", "net/http.(*persistConn).roundTrip", "net/http.(*Transport).getConn",
                                 "net/http.(*http2ClientConn).", "net/http.(*http2clientStream)."}))
    return WaitKind::network;
  if (starts_with_any(function, {"os.(*Process).", "os/exec."})) return WaitKind::child;
  if (starts_with_any(function, {"runtime.chan", "runtime.select", "runtime.block"})) return WaitKind::channel;
  if (function == "time.Sleep") return WaitKind::sleep;
  return std::nullopt;
}

std::optional<WaitKind> kind_of_coroutine(std::string_view function, std::string_view file) {
  if (!contains(file, "/asyncio/")) return std::nullopt;
  if (function == "sleep") return WaitKind::sleep;
  if (file.ends_with("/locks.py")) return WaitKind::lock;
  if (file.ends_with("/queues.py")) return WaitKind::channel;
  if (contains(file, "subprocess.py")) return WaitKind::child;
  if (file.ends_with("/streams.py") || file.ends_with("_events.py")) return WaitKind::network;
  return std::nullopt;
}

const profile::Function& innermost(const profile::Profile& profile, profile::StackId stack) {
  return profile.functions[profile.top_lines(stack).back().function];
}

}  // namespace

void explain_task_wait(const profile::Profile& profile, const profile::WaitTally& tally, const CallSites::Site& site,
                       WaitCause& cause) {
  const bool is_python = innermost(profile, tally.walked).is_script();
  cause.kind = is_python ? WaitKind::await : WaitKind::other;
  std::vector<profile::FunctionId> functions{site.place.function};
  functions.insert(functions.end(), site.callees.begin(), site.callees.end());
  // The outermost that tells is believed: a reply comes through a channel.
  for (const profile::FunctionId id : functions) {
    const profile::Function& function = profile.functions[id];
    const auto kind =
        is_python ? kind_of_coroutine(function.name, profile.files[function.file]) : kind_of_goroutine(function.name);
    if (!kind) continue;
    cause.kind = *kind;
    break;
  }
  const auto calls = [&](Texts names) {
    return std::ranges::any_of(functions, [&](auto id) { return contains_any(profile.functions[id].name, names); });
  };
  const bool takes_work = cause.kind == WaitKind::channel && site.callers.empty() && !calls({"chansend", "put"});
  cause.awaited = calls({").Accept", "serve_forever", "os/signal."}) ? Awaited::client
                  : takes_work                                       ? Awaited::condition
                                                                     : Awaited::work;
  cause.ended_by_work = cause.kind != WaitKind::sleep;
  if (cause.kind == WaitKind::sleep) cause.awaited = Awaited::time;
}

Idle is_task_idle(const profile::WaitTally& tally, const WaitCause& cause) {
  if (!tally.blocks) return Idle::no;
  if (!cause.in_user_code || cause.awaited == Awaited::client) return Idle::yes;
  const bool is_for_anything = cause.kind == WaitKind::channel || cause.kind == WaitKind::await;
  return cause.awaited == Awaited::condition || (is_for_anything && tally.unfinished) ? Idle::presumed : Idle::no;
}

bool is_stand_in(const profile::Profile& profile, const profile::WaitTally& tally, const WaitCause& cause,
                 bool has_tasks) {
  if (!tally.of_task)
    return has_tasks && !cause.in_user_code &&
           starts_with_any(profile.functions[cause.place.function].name, {"runtime", "internal/runtime/"});
  const profile::Function& leaf = innermost(profile, tally.walked);
  return tally.blocks && !leaf.is_script() && !leaf.name.starts_with("runtime.gopark");
}

}  // namespace skewless::analysis
