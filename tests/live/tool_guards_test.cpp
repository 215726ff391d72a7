// Scripts that would harm a machine outside their sandbox. Were a guard broken, these tests would still be harmless:
// they run copies, as nobody, in namespaces of their own, and every command that changes anything is a stand-in.
#include <doctest/doctest.h>

#include <filesystem>

#include "support/shell.h"

namespace skewless::test::tool_guards_test {
namespace {

class Sandbox {
 public:
  explicit Sandbox(const std::string& tool) {
    std::filesystem::create_directory(folder_ / "bin");
    // The first to be called ends the script, which stops at a failure.
    for (const char* name : {"mount", "dpkg", "ln", "mkdir"})
      write_program(fmt::format("bin/{}", name), "#!/bin/sh\necho \"called ${0##*/}\"\nexit 1\n");
    write_program("copy", slurp(source_path(tool)));
  }

  // `prepare` runs as root in the new namespaces, and `line` as their first process.
  Outcome run(const std::string& prepare, const std::string& line) const {
    return test::run(
        fmt::format("unshare --mount --propagation private --pid --fork --mount-proc --net sh -ec '{}; exec setpriv "
                    "--reuid 65534 --regid 65534 --clear-groups --no-new-privs env PATH={}:/usr/bin:/bin {}'",
                    prepare, folder_ / "bin", line),
        folder_.path());
  }

 private:
  void write_program(const std::string& name, const std::string& text) const {
    spit(folder_ / name, text);
    must("chmod a+rx bin " + name, folder_.path());
  }

  TempDir folder_;
};

void check_refused(const Outcome& outcome, const char* remedy) {
  CHECK(outcome.status == 2);
  CHECK(outcome.out == "");
  CHECK_MESSAGE(outcome.err.find(remedy) != std::string::npos, outcome.err);
}

TEST_CASE("check-package refuses to cover /usr where another process would see it") {
  const Sandbox sandbox("tools/check-package");
  check_refused(sandbox.run("true", R"(sh -c "./copy --use-deb .; exit \$?")"), "without arguments");
  check_refused(sandbox.run("mount --make-shared /", "./copy --use-deb ."), "without arguments");
  CHECK(sandbox.run("true", "./copy --use-deb .").out == "called mkdir\n");
}

}  // namespace
}  // namespace skewless::test::tool_guards_test
