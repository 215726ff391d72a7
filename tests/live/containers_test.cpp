// Sampling containers and services.
#include <doctest/doctest.h>

#include "support/cgroup.h"
#include "support/fleet.h"
#include "support/pushing.h"
#include "support/recorder.h"

namespace skewless::test::containers_test {
namespace {

// Cgroups below one of the test's own.
struct Services {
  TempDir directory;
  TestCgroup top;

  Services() = default;
  Services(const Services&) = delete;
  ~Services() {
    run(fmt::format("for try in $(seq 100); do find {}/* -depth -type d -delete && break; sleep 0.05; done",
                    top.path()));
  }

  // The start of a bash line that runs in it.
  std::string in(const std::string& name) const {
    return fmt::format("mkdir -p {0}/{1} && echo $BASHPID >{0}/{1}/cgroup.procs && ", top.path(), name);
  }
  std::string unit(const char* name) const { return fmt::format("{}-{}.service", name, getpid()); }
};

TEST_CASE_FIXTURE(Services,
                  "--container and --unit sample what they name, with names from Docker's and the kubelet's files") {
  const std::string docker(64, 'a'), pod(64, 'b');
  const Background shop(in("docker-" + docker + ".scope") + "exec chain 1000");
  const Background cart(in("kubepods/pod1/" + pod) + "exec shares 1000");
  const Background service(in(unit("web")) + "exec sh -c 'while :; do :; done'");
  const Background bystander(in(unit("other")) + "exec yes >/dev/null");
  for (const Background* each : {&shop, &cart, &service, &bystander}) let_run(each->pid(), 0.02);
  must(fmt::format(
           R"(mkdir -p lib/docker/containers/{0} log/containers; ln -s /gone log/containers/cart-1_prod_cart-{1}.log
                      echo '{{"Name": "/shop"}}' >lib/docker/containers/{0}/config.v2.json)",
           docker, pod),
       directory.path());
  const std::string with_files =
      R"(unshare --mount sh -c 'mount --bind lib /var/lib && mount --bind log /var/log && exec "$@"' sh)";

  const Recorded profile =
      record(directory, "-d 0.5 --container shop --container prod/cart-1 --unit " + unit("web"), with_files);
  const rapidjson::Value& processes = profile.report["processes"];
  REQUIRE(processes.Size() == 3);
  CHECK(text(row_with(processes, "name", "chain")["container"]) == "shop");
  CHECK(text(row_with(processes, "name", "shares")["container_id"]) == pod);
  CHECK(text(row_with(processes, "name", "shares")["namespace"]) == "prod");
  CHECK(text(row_with(processes, "name", "sh")["unit"]) == unit("web"));

  const Outcome unknown = run(record_line("--container shoe", with_files), directory.path());
  CHECK(unknown.status == 125);
  CHECK_MESSAGE(holds(unknown.err, "prod/cart-1/cart"), unknown.err);
}

TEST_CASE_FIXTURE(Services, "a process has its unit though both were gone before the collector heard of it") {
  if (tested_engine() != Engine::bpf) return;
  const Recorded profile = record_with_collector_stopped(
      directory, fmt::format("({}exec shares 0.03); rmdir {}/{}; chain 0.03; touch done; sleep 1000",
                             in("brief.service"), top.path(), "brief.service"));
  const rapidjson::Value& processes = profile.report["processes"];
  CHECK(text(row_with(processes, "name", "shares")["cgroup"]) ==
        fmt::format("/skewless-test-{}/brief.service", getpid()));
  CHECK_FALSE(holds(text(row_with(processes, "name", "chain")["cgroup"]), "brief"));
}

TEST_CASE_FIXTURE(Services, "--unit follows a service that restarts") {
  if (tested_engine() != Engine::bpf) return;
  must(fmt::format("mkdir {}/{}", top.path(), unit("web")));
  BackgroundRecord recorder(directory, "--unit " + unit("web"));
  must(fmt::format("rmdir {}/{}", top.path(), unit("web")));
  const Background restarted(in(unit("web")) + "exec shares 1000");
  wait_until([&] { return holds(recorder.err(), "has a new cgroup"); });
  let_run(restarted.pid(), 0.1);
  recorder.signal(SIGTERM);
  CHECK(recorder.wait().status == 0);
  CHECK(open_recording(directory / "profile.skl").stacks.through("sixty").count() > 20);
}

// A root that has only a workload and its libraries.
void make_root(const TempDir& directory) {
  must(fmt::format("mkdir rootfs && cp {0} rootfs/ && cp --parents $(ldd {0} | grep -o '/[^ ]*') rootfs/",
                   workload("shares")),
       directory.path());
}

void check_container(const TempDir& directory, const std::string& name, const std::string& start,
                     const std::string& stop) {
  must(start + " >/dev/null </dev/null 2>started || { cat started >&2; false; }", directory.path());
  const Outcome outcome = run(record_line("-d 0.5 --container " + name, ""), directory.path());
  must(stop, directory.path());
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const Recorded profile = open_recording(directory / "profile.skl");
  CHECK(text(row_with(profile.report["processes"], "name", "shares")["container"]) == name);
  CHECK(profile.stacks.through("sixty").count() > 0);
}

TEST_CASE_FIXTURE(Services, "a container of runc is sampled by its name") {
  need("runc jq");
  make_root(directory);
  const std::string name = fmt::format("skewless-test-shop-{}", getpid());
  must(
      R"(runc spec && jq '.process += {terminal: false, args: ["/shares", "20"], rlimits: []}' config.json >new && mv new config.json)",
      directory.path());
  check_container(directory, name, "runc run --detach " + name, "runc delete --force " + name);
}

TEST_CASE_FIXTURE(Services, "a container of podman is sampled by its name" * doctest::test_suite("full")) {
  need("podman runc");
  make_root(directory);
  const std::string name = fmt::format("skewless-test-shop-{}", getpid());
  const std::string podman = "podman --runtime runc --cgroup-manager cgroupfs --events-backend none ";
  check_container(directory, name,
                  podman + "run -d --rm --network none --ulimit nofile=1024 --ulimit nproc=1024 --name " + name +
                      " --rootfs $PWD/rootfs /shares 20",
                  podman + "rm -f -t 0 " + name);
}

TEST_CASE_FIXTURE(Pushing, "record pushes OTLP with headers from the options file, and stores none of them") {
  spit(directory / "options", "push-format = otlp\npush-header = Authorization: Bearer canary-1\n");
  // In a PID namespace of its own, --all has only us and our command.
  const Outcome outcome =
      run(fmt::format("unshare --pid --fork --mount-proc bash -c '{}; true'",
                      record_line("--all --every 0.2 --label env=test --options options --push http://" +
                                      start("", otlp_judge() + " --serve") + " -- shares 0.3",
                                  "")),
          directory.path());
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  std::uint64_t recorded = 0, pushed = 0;
  for (const auto& file : std::filesystem::directory_iterator(directory.path()))
    if (file.path().extension() == ".skl") recorded += reported_weight(file.path(), ".");
  for (const Json& request : requests()) {
    CHECK(text(request["headers"]["authorization"]) == "Bearer canary-1");
    pushed += counts_by(request["samples"], "env", "value")["test"];
  }
  CHECK(recorded > 0);
  CHECK(pushed == recorded);

  const std::string line = record_line("--all --push http://127.0.0.1:" + std::to_string(std::stoi(server->out())) +
                                           " --push-format otlp --push-header Token=canary-2 -d 0.3",
                                       "");
  const std::string said = must(fmt::format("unshare --pid --fork --mount-proc bash -c '{} & until [ -z \"$(jobs -r)\" "
                                            "]; do :; done' 2>&1; skewless report --json profile.skl",
                                            line),
                                directory.path());
  CHECK(holds(said, "[hidden]"));
  CHECK_FALSE(holds(said, "canary"));
}

}  // namespace
}  // namespace skewless::test::containers_test
