// What the files that are made to be shared leave out.
#include <doctest/doctest.h>
#include <zstd.h>

#include <array>

#include "core/recording/encoding.h"
#include "support/reading.h"
#include "support/records.h"
#include "support/viewing.h"

namespace skewless::test::secrets_test {
namespace {

using namespace recording;

constexpr std::array kExports{"e.html", "e.svg", "e.json", "e.json.gz", "e.speedscope.json", "e.folded", "e.pb.gz"};
constexpr std::uint64_t kKernelAddress = 0xffffffff9a4b1c2d;

Capture private_capture() {
  Capture capture = ScriptedRecording::usual_capture();
  capture.host = "vault7.corp.example";
  capture.target = "'/home/Ann Lee/bin/app' --password hunter2";
  capture.labels = {{"node", "vault7"}};
  capture.off_cpu = true;
  return capture;
}

// Every byte that a recording holds, whether or not a reader would show it.
std::string unpacked_chunks(const std::string& path) {
  const std::string file = slurp(path);
  std::string all;
  for (std::size_t at = file_header().size(); at < file.size();) {
    ChunkHeader header{};
    file.copy(reinterpret_cast<char*>(&header), sizeof header, at);
    const char* packed = &file.at(at + sizeof header);
    std::string plain(ZSTD_getFrameContentSize(packed, header.size), '\0');
    REQUIRE(ZSTD_decompress(plain.data(), plain.size(), packed, header.size) == plain.size());
    all += plain;
    at += sizeof header + header.size;
  }
  return all;
}

struct Private : Reading {
  Private() : Reading(private_capture()) {
    script.add(Process{.id = 1, .pid = 100, .name = "app", .command = {"app: hunter2", "--password", "hunter2"}});
    script.add(Module{.id = 1, .path = "/home/Ann Lee/bin/app"});
    script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[php]"});
    script.add(Module{.id = 3, .kind = ModuleKind::kernel});
    script.add(Notice{"/home/Ann Lee/bin/app on vault7.corp.example is linked statically."});
    script.add(ScriptCode{2, 1, Language::php, {"run", "/home/Ann Lee/shop/job.php", 1}});
    script.add(ScriptCode{2, 2, Language::php, {"run", "/home/Ann Lee/mail/job.php", 1}});
    script.add(
        ScriptCode{2, 3, Language::php, {"{closure:/home/Ann Lee/shop/job.php:9}", "/home/Ann Lee/shop/job.php", 9}});
    const StackId main = script.push(0, 1, 0x40);
    for (const std::uint32_t code : {1U, 2U, 3U})
      script.samples(static_cast<int>(code), {.stack = script.push(main, 2, ScriptPosition{code, 2}.offset())});
    script.samples(4, {.stack = script.push(main, 3, kKernelAddress)});
    script.add(Marker{.thread = 1, .time = ScriptedRecording::at(1), .name = "open", .text = "file /home/ann/shop/x"});
    script.add(Name{1, 0x40, SymbolStatus::named, {{"main", "../shop/main.c", 3}}});
    script.add(Name{3, kKernelAddress, SymbolStatus::named, {{"vfs_read"}}});
    save();
  }

  void export_all(const std::string& recording, const std::string& options) const {
    std::string line = fmt::format("skewless export {} {}", recording, options);
    for (const char* file : kExports) line += fmt::format(" -o {}", file);
    must(line, directory.path());
  }

  // With all that it holds unpacked. Of the page, that is its data.
  std::string contents(const std::string& file) const {
    if (!file.ends_with(".html")) return must("zcat -f " + file, directory.path());
    return must(R"(sed -n 's|.*id="profile"[^>]*>\(.*\)</script>|\1|p' )" + file +
                    R"( | awk '{ while (length % 4) $0 = $0 "="; print }' | base64 -d | zcat)",
                directory.path());
  }
};

TEST_CASE_FIXTURE(Private, "exports hold arguments only with --command-lines") {
  export_all("p.skl", "");
  for (const std::string file : kExports) CHECK_MESSAGE(!holds(contents(file), "hunter2"), file);
  CHECK(holds(contents("e.html"), R"("'/home/Ann Lee/bin/app'")"));
  must("skewless diff p.skl p.skl -o diff.html", directory.path());
  CHECK(!holds(contents("diff.html"), "hunter2"));

  export_all("p.skl", "--command-lines");
  for (const std::string file : {"e.html", "e.svg", "e.json", "e.speedscope.json"})
    CHECK_MESSAGE(holds(contents(file), "--password hunter2"), file);
  CHECK(holds(text(report()["processes"][0]["command"]), "--password hunter2"));
}

TEST_CASE_FIXTURE(Viewing, "view serves arguments only with --command-lines") {
  ScriptedRecording(private_capture()).save(directory / "p.skl");
  start("view p.skl");
  CHECK(text(fetch()["title"]) == "'/home/Ann Lee/bin/app'");
  start("view p.skl --command-lines");
  CHECK(text(fetch()["title"]) == private_capture().target);
}

TEST_CASE_FIXTURE(Private, "pprof holds no kernel address") {
  need("golang-go");
  const std::string raw =
      must("skewless export p.skl -o e.pb.gz && HOME=$PWD go tool pprof -raw e.pb.gz", directory.path());
  CHECK_MESSAGE((holds(raw, "vfs_read") && !holds(raw, "0xffff")), raw);
}

TEST_CASE_FIXTURE(Private, "export --redact leaves no argument, folder or host in any format, and changes no count") {
  const auto check_clean = [](const std::string& file, const std::string& bytes) {
    for (const char* secret : {"hunter2", "home", "Lee", "shop", "mail", "vault7", "corp"})
      CHECK_MESSAGE(!holds(bytes, secret), file, " holds ", std::string(secret));
  };
  export_all("p.skl", "--redact -o r.skl");
  for (const std::string file : kExports) check_clean(file, contents(file));
  const std::string unpacked = unpacked_chunks(directory / "r.skl");
  check_clean("r.skl", unpacked);
  CHECK(holds(unpacked, "app on [host] is linked statically."));
  for (const Frame& frame : records_in<Frame>(directory / "r.skl")) CHECK(frame.offset != kKernelAddress);
  CHECK(must("skewless export r.skl --format folded | LC_ALL=C sort", directory.path()) ==
        "app;main;run (1/job.php) 2\napp;main;run (2/job.php) 1\napp;main;vfs_read_[k] 4\n"
        "app;main;{closure:job.php:9} 3\n");
  CHECK(skewless("export p.skl --redact --command-lines -o e.svg").status == 2);
}

TEST_CASE("a redacted recording gives the same report of waits and of the heap") {
  const TempDir directory;
  for (const char* name : {"waits", "heap"}) {
    const auto figures = [&](const std::string& path) {
      return must("skewless report --json " + path +
                      R"sed( | sed -E 's/"(file|path|command|target|host)":"([^"\]|\\.)*"//g; s/"hosts":[^]]*]//')sed",
                  directory.path());
    };
    const std::string original = source_path(fmt::format("tests/fixtures/v1/{}.skl", name));
    must("skewless export --redact -o r.skl " + original, directory.path());
    CHECK(figures("r.skl") == figures(original));
  }
}

}  // namespace
}  // namespace skewless::test::secrets_test
