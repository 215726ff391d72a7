#include "read/formats/otlp.h"

#include <algorithm>
#include <map>

#include "read/formats/otlp_dictionary.h"
#include "read/formats/sample_rows.h"

namespace skewless::formats {
namespace otlp {
namespace {

// Field numbers of profiles.proto, resource.proto and common.proto, each named for its message and field.
enum : protozero::pbf_tag_type { kDataResources = 1, kDataDictionary = 2 };
enum : protozero::pbf_tag_type { kResourceItself = 1, kResourceScopes = 2, kResourceAttributes = 1 };
enum : protozero::pbf_tag_type { kScopeItself = 1, kScopeProfiles = 2, kScopeName = 1, kScopeVersion = 2 };
enum : protozero::pbf_tag_type { kPairKey = 1, kPairValue = 2, kTypeName = 1, kTypeUnit = 2 };
enum : protozero::pbf_tag_type {
  kProfileType = 1,
  kProfileSamples,
  kProfileTime,
  kProfileDuration,
  kProfilePeriodType,
  kProfilePeriod
};
enum : protozero::pbf_tag_type { kSampleStack = 1, kSampleAttributes = 2, kSampleValues = 4, kSampleTimes = 5 };

// These bound the memory: of a thread's samples that are being sorted by stack, and of one Profile message.
constexpr std::size_t kMostGathered = 65536;
constexpr std::size_t kLargestProfile = 4 * kMiB;

std::string service_of(const profile::Profile& profile, const Cgroup& cgroup) {
  const recording::Capture& capture = profile.account.capture;
  const bool has_pids = capture.target != "all processes" && !capture.target.starts_with("cgroup ");
  if (!cgroup.container_id.empty()) return cgroup.container_name();
  if (has_pids && !profile.processes.empty()) return profile.processes.back().name;
  if (cgroup.unit.ends_with(".service")) return cgroup.unit.substr(0, cgroup.unit.rfind('.'));
  return capture.host.empty() ? "unknown_service" : capture.host;
}

std::string resource_of(const profile::Profile& profile, const Cgroup& cgroup, const std::string& service_name) {
  const recording::Capture& capture = profile.account.capture;
  std::map<std::string, std::string> attributes{
      {"service.name", service_name.empty() ? service_of(profile, cgroup) : service_name},
      {"host.name", capture.host},
      {"host.arch", capture.architecture == recording::Architecture::arm64 ? "arm64" : "amd64"},
      {"os.type", "linux"},
      {"process.linux.cgroup", cgroup.path},
      {"systemd.unit.name", cgroup.unit},
      {"container.id", cgroup.container_id},
      {"container.name", cgroup.container},
      {"k8s.container.name", cgroup.pod.empty() ? "" : cgroup.container},
      {"k8s.pod.name", cgroup.pod},
      {"k8s.namespace.name", cgroup.pod_namespace}};
  for (const auto& [key, value] : capture.labels) attributes[key == "service_name" ? "service.name" : key] = value;
  return encoded([&](Message& resource) {
    for (const auto& [key, value] : attributes) {
      if (value.empty()) continue;
      Message pair(resource, kResourceAttributes);
      pair.add_string(kPairKey, key);
      pair.add_message(kPairValue, any_value(value));
    }
  });
}

class Writer final : public Stream {
 public:
  // With `end_request`, that is called after each message, and a new one begins once one has `most_bytes`.
  Writer(Sink sink, Options options, std::string service_name = "", std::size_t most_bytes = SIZE_MAX,
         std::function<void()> end_request = {})
      : sink_(std::move(sink)),
        options_(std::move(options)),
        service_name_(std::move(service_name)),
        most_bytes_(most_bytes),
        end_request_(std::move(end_request)) {}

  void add(const profile::Profile& profile) override {
    std::map<std::string, std::vector<profile::ThreadId>> by_resource;
    for (const profile::Process& process : profile.processes) {
      const auto has_samples = [&](profile::ThreadId id) { return profile.threads[id].periods != 0; };
      if (std::ranges::any_of(process.threads, has_samples))
        std::ranges::copy_if(process.threads,
                             std::back_inserter(by_resource[resource_of(profile, process.cgroup, service_name_)]),
                             has_samples);
    }
    for (const auto& [resource, threads] : by_resource) {
      for (const bool waiting : {false, true}) {
        if (waiting && !profile.account.capture.off_cpu) continue;
        const Part part{profile, resource, waiting};
        for (const profile::ThreadId thread : threads) add_thread(part, thread);
        end_profile(part);
      }
    }
    dictionary_.forget_profile();
  }

  void finish() override {
    // A file without samples still has the shape of any other.
    if (bytes_ == 0 && !end_request_) write_resource("", "");
    if (bytes_ == 0) return;
    sink_(encoded([&](Message& data) { data.add_message(kDataDictionary, dictionary_.encode()); }));
    if (end_request_) end_request_();
    dictionary_ = {};
    bytes_ = 0;
  }

 private:
  // What one Profile message is of.
  struct Part {
    const profile::Profile& profile;
    const std::string& resource;
    bool waiting;
  };
  struct Observations {
    std::vector<std::int64_t> weights;
    std::vector<std::uint64_t> times;
  };
  using Gathered = std::map<std::pair<profile::StackId, recording::ThreadState>, Observations>;

  void add_thread(const Part& part, profile::ThreadId thread) {
    Gathered gathered;
    std::size_t count = 0;
    for_each_sample(part.profile, thread, options_, [&](const SampleRow& row) {
      if ((row.state != recording::ThreadState::running) != part.waiting) return;
      Observations& same = gathered[{row.stack, row.state}];
      same.weights.push_back(row.weight);
      same.times.push_back(static_cast<std::uint64_t>(row.time_unix));
      if (++count % kMostGathered == 0) add_samples(part, thread, std::exchange(gathered, {}));
    });
    add_samples(part, thread, gathered);
  }

  void add_samples(const Part& part, profile::ThreadId id, const Gathered& gathered) {
    const profile::Thread& thread = part.profile.threads[id];
    const profile::Process& process = part.profile.processes[thread.process];
    std::vector<Index> of_thread;
    for (const auto& [key, observations] : gathered) {
      if (of_thread.empty())
        of_thread = {dictionary_.attribute("process.pid", any_value(process.pid)),
                     dictionary_.attribute("process.executable.name", any_value(process.name)),
                     dictionary_.attribute("thread.id", any_value(thread.tid)),
                     dictionary_.attribute("thread.name", any_value(thread.name))};
      std::vector<Index> attributes = of_thread;
      if (part.waiting)
        attributes.push_back(dictionary_.attribute(
            "skewless.state", any_value(key.second == recording::ThreadState::blocked ? "blocked" : "preempted")));
      add_sample(dictionary_.stack(part.profile, key.first), attributes, observations);
      if (samples_.size() > kLargestProfile || is_full()) end_profile(part);
      if (!is_full()) continue;
      finish();
      of_thread.clear();
    }
  }

  void add_sample(Index stack, const std::vector<Index>& attributes, const Observations& observations) {
    const auto [first, last] = std::ranges::minmax(observations.times);
    first_time_ = std::min(first_time_, first);
    last_time_ = std::max(last_time_, last);
    Message profile(samples_);
    Message sample(profile, kProfileSamples);
    sample.add_int32(kSampleStack, stack);
    sample.add_packed_int32(kSampleAttributes, attributes.begin(), attributes.end());
    sample.add_packed_int64(kSampleValues, observations.weights.begin(), observations.weights.end());
    sample.add_packed_fixed64(kSampleTimes, observations.times.begin(), observations.times.end());
  }

  bool is_full() const { return bytes_ + samples_.size() + dictionary_.bytes() > most_bytes_; }

  void end_profile(const Part& part) {
    if (samples_.empty()) return;
    const profile::Profile& profile = part.profile;
    const bool is_time = profile.unit() == profile::Unit::time;
    const bool is_heap = profile.unit() == profile::Unit::bytes;
    const std::string counted = is_time ? "cpu" : (is_heap ? "allocated_space" : profile.account.event.name);
    const bool in_use = is_heap && profile.heap.measure != profile::HeapMeasure::allocated;
    Message message(samples_);
    const auto add_type = [&](protozero::pbf_tag_type tag, const std::string& name) {
      Message type(message, tag);
      type.add_int32(kTypeName, dictionary_.text(name));
      type.add_int32(kTypeUnit, dictionary_.text(std::string(weight_unit(profile))));
    };
    add_type(kProfileType, part.waiting ? "off_cpu" : (in_use ? "inuse_space" : counted));
    add_type(kProfilePeriodType, part.waiting ? "off_cpu" : counted);
    message.add_int64(kProfilePeriod, weight_of_period(profile));
    const auto to_unix = [&](Nanos time) { return static_cast<std::uint64_t>(profile.account.to_unix(time)); };
    const std::uint64_t start = std::min(std::exchange(first_time_, UINT64_MAX), to_unix(profile.start));
    const std::uint64_t end = std::max(std::exchange(last_time_, 0) + 1, to_unix(profile.end));
    message.add_fixed64(kProfileTime, start);
    message.add_uint64(kProfileDuration, end - start);
    write_resource(part.resource, std::exchange(samples_, {}));
  }

  void write_resource(const std::string& attributes, const std::string& profile) {
    const std::string bytes = encoded([&](Message& data) {
      Message resource(data, kDataResources);
      resource.add_message(kResourceItself, attributes);
      Message scope(resource, kResourceScopes);
      scope.add_message(kScopeItself, encoded([](Message& itself) {
                          itself.add_string(kScopeName, "skewless");
                          itself.add_string(kScopeVersion, SKEWLESS_VERSION);
                        }));
      scope.add_message(kScopeProfiles, profile);
    });
    bytes_ += bytes.size();
    sink_(bytes);
  }

  Sink sink_;
  Options options_;
  std::string service_name_;
  std::size_t most_bytes_;
  std::function<void()> end_request_;

  Dictionary dictionary_;
  std::size_t bytes_ = 0;  // of the present message, which the sink has
  std::string samples_;    // of the present Profile, and their first and last times
  std::uint64_t first_time_ = UINT64_MAX;
  std::uint64_t last_time_ = 0;
};

}  // namespace
}  // namespace otlp

std::unique_ptr<Stream> open_otlp(Sink sink, const Options& options) {
  return std::make_unique<otlp::Writer>(std::move(sink), options);
}

void write_otlp_requests(const profile::Profile& profile, const std::string& service_name, std::size_t bytes,
                         const std::function<void(std::string_view)>& take) {
  std::string request;
  otlp::Writer writer([&](std::string_view more) { request += more; }, {}, service_name, bytes,
                      [&] { take(std::exchange(request, {})); });
  writer.add(profile);
  writer.finish();
}

}  // namespace skewless::formats
