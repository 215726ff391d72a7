#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "read/symbols/sandbox.h"
#include "support/symbols.h"

namespace skewless::test::naming::untrusted_files_test {
namespace {

TEST_CASE("a debug file is read only if the target's user may read it") {
  const TempDir folder;
  build(folder);
  must(fmt::format("{} && objcopy --add-gnu-debuglink=program.debug program && mkdir kept && mv program.debug kept && "
                   "ln -s kept/program.debug . && chmod -R a+rX .",
                   kSplitOff),
       folder.path());
  bool readable = false;
  SUBCASE("they may") { readable = true; }
  SUBCASE("the file is private") { must("chmod 600 kept/program.debug", folder.path()); }
  SUBCASE("a list lets that user alone read it") {
    need("acl");
    must("chmod 600 kept/program.debug && setfacl -m u:65534:r kept/program.debug", folder.path());
    readable = true;
  }
  SUBCASE("a list keeps that user alone from it") {
    need("acl");
    must("setfacl -m u:65534:- kept/program.debug", folder.path());
  }
  SUBCASE("its folder is private") { must("chmod 700 kept", folder.path()); }
  const Background target("exec setpriv --reuid=65534 --regid=65534 --clear-groups ./program 100", folder.path());
  wait_until([&] { return slurp(fmt::format("/proc/{}/comm", target.pid())) == "program\n"; });
  const Stacks stacks = record(folder, fmt::format("-d 0.3 -p {}", target.pid())).stacks;
  INFO(stacks.text());
  REQUIRE(stacks.count() > 0);
  CHECK((stacks.through("hot_loop").count() > 0) == readable);
}

TEST_CASE("root's record parses symbols in a process that is nobody, under seccomp, and opens no file") {
  need("strace");
  const TempDir folder;
  build(folder);
  must("strace -ff -o trace -y skewless record -o p.folded -- ./program 0.2", folder.path());
  CHECK(slurp(folder / "p.folded").find("inlined_step") != std::string::npos);
  // Only the parser maps a whole program, and the dynamic linker does so with MAP_DENYWRITE.
  const std::string parser =
      must("cat $(grep -l 'MAP_PRIVATE, [0-9]*<.*/program>' trace.* | xargs grep -L 'bpf(\\|BPF_')", folder.path());
  const std::size_t confined = parser.find("seccomp(SECCOMP_SET_MODE_FILTER, 0, {");
  REQUIRE_MESSAGE(confined != std::string::npos, parser);
  CHECK(parser.find("setresuid(65534, 65534, 65534)") < confined);
  CHECK(parser.find("/program>") > confined);
  CHECK(parser.find("\nopen", confined) == std::string::npos);
}

TEST_CASE("in the sandbox, a process can open, start and signal nothing") {
  const Pid child = fork();
  if (child == 0) {
    const bool is_filtered = symbols::enter_sandbox().empty();
    const bool is_refused = open("/dev/null", O_RDONLY) < 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0 && kill(0, 0) < 0 &&
                            syscall(SYS_getuid) < 0 && fork() < 0;
    _exit(is_filtered && is_refused ? 0 : 1);
  }
  int status = 1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("a debug link does not lead out of the target's root") {
  const TempDir folder;
  build(folder, "-static");
  must(fmt::format("{} && objcopy --add-gnu-debuglink=program.debug program && mkdir root && mv program root && "
                   "ln -s ../program.debug root",
                   kSplitOff),
       folder.path());
  const Stacks stacks = record(folder, "-- chroot root /program").stacks;
  CHECK(stacks.count() > 50);
  CHECK(stacks.through("hot_loop").count() == 0);
}

}  // namespace
}  // namespace skewless::test::naming::untrusted_files_test
