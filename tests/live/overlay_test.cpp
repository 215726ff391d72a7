// Programs on overlayfs, where stat() and a mapping need not show one inode.
#include <doctest/doctest.h>

#include "core/base/files.h"
#include "core/process/file_cache.h"
#include "support/recorder.h"

namespace skewless::test::overlay_test {
namespace {

// The layers are two file systems, as xino needs. The mounts end with the command's namespace.
std::string in_overlay(const std::string& xino, const std::string& commands) {
  return fmt::format(
      "exec unshare --mount sh -ec 'mkdir lower upper merged; mount -t tmpfs none lower; mount -t tmpfs none upper; "
      "mkdir upper/files upper/work; cp {} lower/plain; cp lower/plain lower/linked; ln lower/linked lower/link; "
      "mount -t overlay -o lowerdir=lower,upperdir=upper/files,workdir=upper/work,index=off,xino={} none merged; {}'",
      workload("chain"), xino, commands);
}

TEST_CASE("a program on overlayfs has its names after a copy-up") {
  for (const char* xino : {"on", "off"}) {
    const TempDir directory;
    must(in_overlay(xino,
                    "chmod 555 merged/plain merged/linked; "
                    "skewless record -- sh -c \"merged/plain 0.1; merged/linked 0.1\""),
         directory.path());
    const Recorded profile = open_recording(directory / "profile.skl");
    for (const char* name : {"plain", "linked"}) {
      INFO(name << " with xino=" << xino);
      const Stacks stacks = profile.stacks.where([&](const FoldedStack& stack) { return stack.thread == name; });
      CHECK(stacks.through("chain_end").share_with({"main", "link_100"}) == 1);
    }
  }
}

TEST_CASE("a file under xino is known by its layer's inode, which is what Linux 6.1 reports") {
  const TempDir directory;
  const Background holder(in_overlay("on", "touch ready; exec sleep 1000"), directory.path());
  wait_for_file(directory / "ready");
  const std::string folder = fmt::format("/proc/{}/cwd/", holder.pid());
  struct stat status {};
  REQUIRE(stat((folder + "lower/plain").c_str(), &status) == 0);
  const process::Backing reported{.device = status.st_dev, .inode = status.st_ino};
  CHECK(process::is_mapped_file(open_regular(folder + "merged/plain").get(), reported, status));
  CHECK(status.st_ino != reported.inode);
  CHECK(!process::is_mapped_file(open_regular(folder + "merged/linked").get(), reported, status));
}

}  // namespace
}  // namespace skewless::test::overlay_test
