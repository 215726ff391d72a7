// Reading a recording by container and by unit.
#include <doctest/doctest.h>

#include "support/fleet.h"
#include "support/pprof.h"
#include "support/pushing.h"
#include "support/reading.h"

namespace skewless::test::containers_test {
namespace {

TEST_CASE_FIXTURE(Reading, "--container, --unit and --cgroup keep what any of them names") {
  add_containers(script);
  // It ended before its runtime had written the name down.
  add_process(script, 5, "entrypoint", docker_cgroup('a', ""));
  script.samples(1, {.thread = 5, .stack = script.stack({"main"})});
  save();
  CHECK(folded("--container shop") == "entrypoint;main 1\nserver;main;sell 30\n");
  CHECK(folded("--container bbbbbbbbbbbb --unit nginx") == "server;main;count 20\nserver;main;serve 10\n");
  CHECK(folded("--container 'prod/cart-7d9, none'") == "server;main;count 20\n");
  CHECK(folded("--cgroup /kubepods --cgroup /sys/fs/cgroup/system.slice/nginx.service/") ==
        "server;main;count 20\nserver;main;serve 10\n");
  CHECK(holds(skewless("report p.skl --container sho").err, "passes the filters"));
  CHECK(skewless("report p.skl --container ''").status == 2);

  const Json merged = report("--merge");
  const rapidjson::Value& processes = merged["processes"];
  REQUIRE(processes.Size() == 5);
  CHECK(text(processes[0]["container"]) == "shop");
  CHECK(text(processes[0]["container_id"]) == std::string(64, 'a'));
  CHECK(text(processes[1]["pod"]) == "cart-7d9");
  CHECK(text(processes[1]["namespace"]) == "prod");
  CHECK(text(processes[2]["unit"]) == "nginx.service");
  CHECK(text(processes[2]["cgroup"]) == "/system.slice/nginx.service");
  CHECK(processes[2]["container"].IsNull());

  const std::string redacted =
      must("skewless export p.skl --redact -o r.skl && skewless report --json r.skl", directory.path());
  for (const char* name : {"shop", "cart", "nginx", "aaaa"}) CHECK_FALSE(holds(redacted, name));
}

TEST_CASE_FIXTURE(Reading, "containers and units are labels in pprof") {
  add_containers(script);
  save();
  must("skewless export p.skl -o p.pb.gz", directory.path());
  CHECK(pprof_top(directory, "-tagfocus=container=shop") == Counts{{"sell", 30}});
  CHECK(pprof_top(directory, "-tagfocus=unit=nginx.service") == Counts{{"serve", 10}});
}

TEST_CASE_FIXTURE(Pushing, "containers are labels in pushes, within Pyroscope's limits on series and labels") {
  ScriptedRecording script;
  add_containers(script);
  for (std::uint32_t id = 5; id < 6005; ++id) {
    add_process(script, id, "job", Cgroup::at(fmt::format("/system.slice/run-{}.scope", id)));
    script.samples(1, {.thread = id, .stack = script.stack({"job"})});
  }
  session::Request request{.push_url = "http://" + start()};
  while (request.labels.size() < 26) request.labels.push_back({fmt::format("key{}", request.labels.size()), "value"});
  CHECK(push(script, request) == "");
  CHECK(stored("process_cpu", "by_label", "container=shop") == 30 * kMillisecond);
  CHECK(stored("process_cpu", "by_label", "namespace=prod") == 20 * kMillisecond);
  CHECK(stored("process_cpu", "by_label", "unit=nginx.service") == 10 * kMillisecond);
  CHECK(stored("process_cpu", "by_label", "cgroup=[other]") == 5904 * kMillisecond);
  CHECK(stored("process_cpu", "leaves", "job") == 6000 * kMillisecond);
}

}  // namespace
}  // namespace skewless::test::containers_test
