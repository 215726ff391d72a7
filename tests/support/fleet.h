// Scripted recordings of a host with containers, and the tools that judge what is exported of them.
#pragma once

#include "support/json_rows.h"
#include "support/scripted.h"
#include "support/shell.h"

namespace skewless::test {

inline std::string otlp_judge() {
  return need("--conda opentelemetry-proto=1.45") + "/bin/python " + source_path("tests/support/otlp.py");
}

inline Cgroup docker_cgroup(char digit, const std::string& name) {
  Cgroup cgroup = Cgroup::at("/system.slice/docker-" + std::string(64, digit) + ".scope");
  cgroup.container = name;
  return cgroup;
}

// Its process and its thread both get this id.
inline void add_process(ScriptedRecording& script, std::uint32_t id, const std::string& name, const Cgroup& cgroup) {
  const auto pid = static_cast<Pid>(100 + id);
  script.add(recording::Process{.id = id, .pid = pid, .name = name, .cgroup = cgroup});
  script.add(recording::Thread{.id = id, .process = id, .tid = pid, .name = name});
}

// The program "server" in the container shop (2), in a pod's container cart (3) and in nginx.service (4). They have
// 30, 20 and 10 samples, and "app", which is in none of those, has 5.
inline void add_containers(ScriptedRecording& script) {
  Cgroup cart = Cgroup::at("/kubepods/burstable/pod1b2c/" + std::string(64, 'b'));
  cart.container = "cart";
  cart.pod = "cart-7d9";
  cart.pod_namespace = "prod";
  add_process(script, 2, "server", docker_cgroup('a', "shop"));
  add_process(script, 3, "server", cart);
  add_process(script, 4, "server", Cgroup::at("/system.slice/nginx.service"));
  script.samples(5, {.stack = script.stack({"main", "outside"})});
  script.samples(30, {.thread = 2, .stack = script.stack({"main", "sell"})});
  script.samples(20, {.thread = 3, .stack = script.stack({"main", "count"})});
  script.samples(10, {.thread = 4, .stack = script.stack({"main", "serve"})});
}

// The folder "day", with those on two hosts. Only the second has the label "zone", and before any container the
// first has more samples than a reader looks at to guess the columns.
inline void save_two_hosts(const TempDir& directory) {
  must("mkdir day", directory.path());
  for (const bool is_first : {true, false}) {
    recording::Capture capture = ScriptedRecording::usual_capture();
    capture.host = is_first ? "web1" : "web2";
    capture.labels = {{is_first ? "env" : "zone", "north"}};
    capture.start_unix += is_first ? 0 : 60 * kSecond;
    ScriptedRecording script(capture);
    script.samples(is_first ? 25'000 : 0, {.stack = script.stack({"main", "first"})});
    add_containers(script);
    script.save(directory / ("day/" + capture.host + ".skl"));
  }
}

// What `report` gives as the whole, in the unit of a sample's weight.
inline std::uint64_t reported_weight(const std::string& arguments, const std::string& directory) {
  const Json report = parse_json(must("skewless report --json " + arguments, directory));
  std::uint64_t periods = 0;
  for (const auto& [name, count] : counts_by(report["processes"], "name", "samples")) periods += count;
  const bool is_time = text(report["unit"]) == "samples";
  return is_time ? periods * (kSecond / report["capture"]["frequency"].GetUint64()) : periods;
}

// Recordings of each kind that a release made, with options for reading them.
inline std::vector<std::string> released_readings() {
  return {"waits.skl", "heap.skl", "heap.skl --heap peak", "events.skl --event page-faults",
          "java.skl --from 0.3 --to 0.9"};
}

}  // namespace skewless::test
