// Cgroups' paths and the runtimes' files, laid out as those runtimes do.
#include "core/process/containers.h"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include <filesystem>

#include "core/process/procfs.h"
#include "support/shell.h"

namespace skewless::test::containers_test {
namespace {

constexpr const char* kId = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

std::string with_id(std::string text) {
  for (std::size_t at = 0; (at = text.find("<ID>")) != std::string::npos;) text.replace(at, 4, kId);
  return text;
}

TEST_CASE("a cgroup's path tells its container and its unit, under every cgroup driver") {
  for (const char* path :
       {"/docker/<ID>", "/system.slice/docker-<ID>.scope", "/machine.slice/libpod-<ID>.scope/container",
        "/libpod_parent/libpod-<ID>", "/kubepods/burstable/pod2c48913c-b29f-11e7-9350-020968147796/<ID>",
        "/kubepods.slice/kubepods-pod2c48913c_b29f.slice/cri-containerd-<ID>.scope", "/../../crio-<ID>.scope",
        "/system.slice/containerd.service/kubepods-pod2c48913c.slice:cri-containerd:<ID>"})
    CHECK_MESSAGE(Cgroup::at(with_id(path)).container_id == kId, path);
  for (const char* path : {"/", "/machine.slice/libpod-conmon-<ID>.scope", "/kubepods/crio-conmon-<ID>", "/a<ID>"})
    CHECK_MESSAGE(Cgroup::at(with_id(path)).container_id.empty(), path);
  CHECK(Cgroup::at("/lxc.payload.mail/system.slice/exim.service").container == "mail");
  CHECK(Cgroup::at("/system.slice/system-getty.slice/getty@tty1.service/payload").unit == "getty@tty1.service");
  CHECK(Cgroup::at("/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service").unit == "sync.service");
  CHECK(Cgroup::at("/system.slice/_cpu.service").unit == "cpu.service");
  CHECK(Cgroup::at("/system.slice").unit.empty());

  const Cgroup nginx = Cgroup::at("/system.slice/nginx.service");
  CHECK(CgroupChoice{.units = {"system.slice"}}.holds(nginx));
  CHECK_FALSE(CgroupChoice{.paths = {"/system"}, .units = {"ngin"}}.holds(nginx));
  // A short word of hexadecimal letters is a name, such as "db".
  CHECK_FALSE(CgroupChoice{.containers = {"0123"}}.holds(Cgroup::at(with_id("/docker/<ID>"))));
}

struct Files {
  TempDir root;

  void put(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root.path() + with_id(path)).parent_path());
    spit(root.path() + with_id(path), with_id(text));
  }
  std::string title(const std::string& path = "/any/<ID>") const {
    Cgroup cgroup = Cgroup::at(with_id(path));
    process::name_container(cgroup, root.path());
    return cgroup.container_title();
  }
};

TEST_CASE_FIXTURE(Files, "a container's name comes from its runtime's files") {
  std::string expected = "shop";
  const std::string kubelet =
      R"({"io.kubernetes.container.name": "shop", "io.kubernetes.pod.name": "web-1", "io.kubernetes.pod.namespace": "prod"})";
  const std::string bundle = "/run/containerd/io.containerd.runtime.v2.task/k8s.io/<ID>/config.json";
  SUBCASE("Docker") {
    put("/run/containerd/io.containerd.runtime.v2.task/moby/<ID>/config.json", R"({"ociVersion": "1.2.0"})");
    put("/var/lib/docker/containers/<ID>/config.v2.json",
        R"({"ID": "<ID>", "Config": {"Labels": null}, "Name": "/shop"})");
  }
  SUBCASE("Docker elsewhere, under Kubernetes") {
    put("/etc/docker/daemon.json", R"({"data-root": "/data/docker"})");
    put("/data/docker/containers/<ID>/config.v2.json",
        R"({"Name": "/k8s_shop_web-1", "Config": {"Labels": )" + kubelet + "}}");
    expected = "prod/web-1/shop";
  }
  SUBCASE("podman --rm") {
    put("/var/lib/containers/storage/overlay-containers/containers.json", R"([{"id": "ab", "names": ["other"]}])");
    put("/var/lib/containers/storage/overlay-containers/volatile-containers.json",
        R"([{"id": "<ID>", "names": ["shop"]}])");
  }
  SUBCASE("CRI-O") {
    put("/run/containers/storage/overlay-containers/<ID>/userdata/config.json", R"({"annotations": )" + kubelet + "}");
    expected = "prod/web-1/shop";
  }
  SUBCASE("containerd's sandbox") {
    put(bundle,
        R"({"annotations": {"io.kubernetes.cri.container-type": "sandbox", "io.kubernetes.cri.sandbox-name": "web-1", "io.kubernetes.cri.sandbox-namespace": "prod"}})");
    expected = "prod/web-1/POD";
  }
  SUBCASE("the kubelet's link") {
    put("/var/log/containers/other_prod_shop-" + std::string(64, 'f') + ".log", "");
    put("/var/log/containers/web-1_kube-system_the-shop-<ID>.log", "");
    expected = "kube-system/web-1/the-shop";
  }
  SUBCASE("a link that was cut to 255 bytes") {
    const std::string pod(220, 'p');
    put("/var/log/containers/" + with_id(pod + "_prod_shop-<ID>").substr(0, 251) + ".log", "");
    expected = "prod/" + pod + "/shop";
  }
  SUBCASE("files that are no use") {
    put(bundle, std::string(1'000'000, '['));
    put("/var/lib/docker/containers/<ID>/config.v2.json", R"({"Name": 7, "Config": []})");
    put("/var/lib/containers/storage/overlay-containers/containers.json", R"([null, {"id": "<ID>", "names": []}])");
    mkfifo((root / "var/lib/containers/storage/overlay-containers/volatile-containers.json").c_str(), 0600);
    for (const char* link : {"-", "_-<ID>.log", "a-<ID>_b_.log"}) put(std::string("/var/log/containers/") + link, "");
    expected = "0123456789ab";
  }
  CHECK(title() == expected);
}

TEST_CASE_FIXTURE(Files, "runc's own containers are known by their cgroup") {
  put("/run/runc/shop/state.json", R"({"id": "shop", "cgroup_paths": {"": "/sys/fs/cgroup/jobs/a"}})");
  CHECK(title("/jobs/a/inner") == "shop");
  CHECK(title("/jobs/ab") == "");
}

TEST_CASE("the secrets of a push are left out of recorded command lines") {
  using namespace std::string_view_literals;
  using Words = std::vector<std::string>;
  CHECK(process::split_command("sudo\0--push-header\0A=b\0--push\0http://a:b@c\0--push-header=A=b\0-a\0"sv) ==
        Words{"sudo", "--push-header", "[hidden]", "--push", "[hidden]", "--push-header=[hidden]", "-a"});
  CHECK(process::split_command("sh\0-c\0skewless record --push http://c --push-header 'A=b'\0"sv) ==
        Words{"sh", "-c", "skewless record --push [hidden]"});
  CHECK(process::split_command("skewless\0--push\0http://c\0"sv) == Words{"skewless", "--push", "http://c"});
}

}  // namespace
}  // namespace skewless::test::containers_test
