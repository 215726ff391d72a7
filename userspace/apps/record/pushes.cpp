#include "apps/record/pushes.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>

#include "apps/record/child.h"
#include "apps/share/otlp_client.h"
#include "apps/share/pyroscope.h"
#include "core/base/clock.h"
#include "core/base/strings.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/process/procfs.h"
#include "read/formats/otlp.h"
#include "read/formats/pprof_parts.h"
#include "read/profile/load.h"

namespace skewless::session {
namespace {

// Each holds a recording on the disk.
constexpr std::size_t kMostWaitingPushes = 8;

// The same for every interval, or each would begin a series of its own.
std::string service_name_of(const Request& request) {
  if (request.targets_command()) return std::string(base_name(request.command.front()));
  if (!request.process_names.empty()) return request.process_names.front();
  if (!request.pids.empty())
    if (const auto task = process::read_task(request.pids.front(), request.pids.front())) return task->name;
  // With OTLP, each container and service has a resource of its own.
  if (request.push_format == PushFormat::otlp) return "";
  if (const CgroupChoice& chosen = request.cgroups; chosen.paths.empty() && chosen.parts().size() == 1)
    return chosen.units.empty() ? chosen.containers.front() : chosen.units.front();
  const utsname system = this_machine();
  return system.nodename;
}

}  // namespace

Pushes::Pushes(const Request& request, Observer& observer)
    : request_(request), observer_(observer), default_service_name_(printable(service_name_of(request))) {}

Pushes::Job Pushes::prepare(int recording_fd, profile::TimeSpan span) {
  if (request_.push_url.empty()) return {};
  // A flight recorder's windows may overlap.
  const Nanos start = std::max(span.from, std::exchange(covered_until_, span.until));
  const Nanos to_unix = read_clock(CLOCK_REALTIME) - now();
  Job job{.recording = Fd(check(fcntl(recording_fd, F_DUPFD_CLOEXEC, 0), "keep the recording open")),
          .skipped = start - span.from,
          .start_unix = start + to_unix,
          .end_unix = span.until + to_unix};
  // The two clocks are never read at quite the same moment.
  if (std::abs(job.start_unix - covered_until_unix_) < 100 * kMillisecond)
    job.start_unix = std::max(job.start_unix, covered_until_unix_);
  covered_until_unix_ = job.end_unix;
  return job;
}

void Pushes::add(Job job) {
  if (!job.recording) return;
  waiting_.push_back(std::move(job));
  if (waiting_.size() > kMostWaitingPushes) drop_waiting(1, "the server does not keep up");
}

void Pushes::drop_waiting(std::size_t count, std::string_view cause) {
  if (count == 0) return;
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(count));
  failed_ = true;
  observer_.notice(
      fmt::format("{} not pushed: {}.", count == 1 ? "a profile is" : fmt::format("{} profiles are", count), cause));
}

void Pushes::advance(bool give_up_on_failure) {
  if (child_ != 0) {
    const std::optional<bool> succeeded = reap(child_, "pushing a profile", observer_);
    if (!succeeded) return;
    child_ = 0;
    failed_ = failed_ || !*succeeded;
    if (!*succeeded && give_up_on_failure) drop_waiting(waiting_.size(), "the push before has failed");
  }
  if (waiting_.empty()) return;
  const Job job = std::move(waiting_.front());
  waiting_.pop_front();
  child_ = run_unprivileged(observer_, [&] {
    waiting_.clear();
    send(job);
  });
}

void Pushes::abandon() {
  if (child_ != 0) {
    kill(child_, SIGKILL);
    waitpid(std::exchange(child_, 0), nullptr, 0);
    waiting_.emplace_front();
  }
  drop_waiting(waiting_.size(), "the server had not answered when a signal ended the capture");
}

void Pushes::send(const Job& job) const {
  const bool is_otlp = request_.push_format == PushFormat::otlp;
  profile::LoadOptions options{.event = std::string(recording::kCpuClockEvent), .timeline = is_otlp};
  options.filters.repeated = std::max<Nanos>(job.skipped, 0);
  const profile::Profile profile = profile::load(job.recording.get(), "the recording", options);
  is_otlp ? send_otlp(profile) : send_to_pyroscope(job, profile);
}

void Pushes::send_otlp(const profile::Profile& profile) const {
  const share::Endpoint server = share::otlp_endpoint(request_.push_url, request_.push_headers);
  bool is_whole = true;
  formats::write_otlp_requests(profile, default_service_name_, share::kOtlpRequestBytes, [&](std::string_view request) {
    const share::OtlpReceipt receipt = share::post_otlp(server, request);
    if (!receipt.notice.empty()) observer_.notice(receipt.notice);
    is_whole = is_whole && receipt.is_whole;
  });
  if (!is_whole) fail("a part of the profile is not pushed, since OTLP does not allow sending it again.");
}

void Pushes::send_to_pyroscope(const Job& job, const profile::Profile& profile) const {
  share::Pusher pusher(request_.push_url, request_.push_headers, request_.labels, default_service_name_);
  const formats::PartLimits limits{.start_unix = std::max(job.start_unix, job.end_unix - share::kLongestPushedSpan),
                                   .end_unix = job.end_unix,
                                   .samples = share::kMostPushedSamples,
                                   .frames = share::kMostPushedFrames,
                                   .bytes = share::kMostPushedBytes,
                                   .cgroups = share::kMostPushedCgroups,
                                   .labels = pusher.spare_labels(),
                                   .label_bytes = share::kLongestLabelValue};
  formats::write_pprof_parts(profile, limits, [&](const formats::PprofPart& part) {
    pusher.push(part.waiting ? "off_cpu" : "process_cpu", part.gzipped, part.plain_bytes);
  });
}

}  // namespace skewless::session
