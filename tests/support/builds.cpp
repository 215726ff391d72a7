#include "support/builds.h"

namespace skewless::test {

std::vector<Build> build_every_way(const TempDir& directory, const std::string& source) {
  need("lld mold musl-tools");
  const std::string compile = fmt::format("-c -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -D_GNU_SOURCE '{}'",
                                          source_path("tests/workloads/" + source));
  must(fmt::format("gcc {0} -o usual.o && musl-gcc {0} -o musl.o && "
                   "gcc {0} -g -fno-asynchronous-unwind-tables -o debug-frame.o",
                   compile),
       directory.path());

  std::vector<Build> builds;
  const auto link = [&](const std::string& name, const std::string& line) {
    must(line + " -o " + name, directory.path());
    builds.push_back({name, directory / name, line.starts_with("musl")});
  };
  for (const std::string linker : {"bfd", "gold", "lld", "mold"}) {
    link(linker + "-pie", "gcc usual.o -pie -fuse-ld=" + linker);
    link(linker + "-no-pie", "gcc usual.o -no-pie -fuse-ld=" + linker);
  }
  link("static", "gcc usual.o -static");
  link("static-pie", "gcc usual.o -static-pie");
  link("debug-frame", "gcc debug-frame.o");
  link("musl", "musl-gcc musl.o");
  link("musl-static", "musl-gcc musl.o -static");
  return builds;
}

}  // namespace skewless::test
