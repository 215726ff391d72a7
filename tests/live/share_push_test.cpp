// `record --push`, against a stand-in for Pyroscope on loopback.
#include <doctest/doctest.h>

#include <fcntl.h>

#include <csignal>
#include <optional>
#include <sstream>

#include "apps/record/pushes.h"
#include "apps/share/pyroscope.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "support/json_rows.h"
#include "support/recorder.h"
#include "support/records.h"
#include "support/scripted.h"

namespace skewless::test::share_push_test {
namespace {

struct Notices final : session::Observer {
  void notice(std::string_view text) override { static_cast<void>(write_all(file.get(), text)); }
  void detail(std::string_view) override {}
  void status(std::string_view) override {}
  void progress(Nanos, const collect::Progress&) override {}
  void finished(const profile::Profile&, const std::vector<std::string>&) override {}

  Fd file{memfd_create("notices", MFD_CLOEXEC)};  // the child writes to it too
};

struct Pushing {
  TempDir directory;
  TempDir served;
  std::optional<Background> server;

  // Gives "127.0.0.1:PORT".
  std::string start(const std::string& answers = "") {
    need("python3");
    spit(served / "requests.jsonl", "");
    server.emplace(fmt::format("exec python3 {} {}", source_path("tests/live/share_server.py"), answers),
                   served.path());
    wait_until([&] { return server->out().ends_with('\n'); });
    return "127.0.0.1:" + std::to_string(std::stoi(server->out()));
  }
  std::vector<Json> requests() const {
    std::vector<Json> all;
    std::istringstream lines(slurp(served / "requests.jsonl"));
    for (std::string line; std::getline(lines, line) && !lines.eof();) all.push_back(parse_json(line));
    return all;
  }
  // Nanoseconds in `function`, over all profiles of that name that the server has kept.
  std::int64_t stored(const char* name, const char* where, const char* function) const {
    std::int64_t total = 0;
    for (const Json& request : requests())
      if (request.HasMember("labels") && text(request["labels"]["__name__"]) == name &&
          request[where].HasMember(function))
        total += request[where][function].GetInt64();
    return total;
  }

  // Pushes the script as a recording of `length` that has just ended, and gives what was said.
  std::string push(ScriptedRecording& script, const session::Request& request, Nanos length = kSecond) const {
    script.save(directory / "script.skl");
    Notices notices;
    session::Pushes pushes(request, notices);
    const Nanos end = now();
    session::Pushes::Job job = pushes.prepare(open_regular(directory / "script.skl").get(), {end - length, end});
    job.skipped = 0;
    job.start_unix = job.end_unix - length;
    pushes.add(std::move(job));
    wait_until([&] { return pushes.advance(false), !pushes.busy(); });
    return read_at(notices.file.get(), 0, kMiB);
  }
  std::string push_one_sample(const session::Request& request) const {
    ScriptedRecording script;
    script.samples(1, {.thread = 1, .stack = script.stack({"main", "work"})});
    return push(script, request);
  }
  void check_no_overlap() const {
    std::int64_t end = 0;
    for (const Json& request : requests()) {
      CHECK(request["start"].GetInt64() >= end);
      end = request["end"].GetInt64();
    }
  }
};

TEST_CASE_FIXTURE(Pushing, "a push has the form of Pyroscope's push.v1, and waits as long as a busy server asks") {
  CHECK(push_one_sample({.labels = {{"env", "a b,c=}"}, {"service_name", "shop"}},
                         .push_url = "http://ann:p%40ss@" + start("429:1") + "/tenant/ingest/"}) == "");
  const std::vector<Json> all = requests();
  REQUIRE(all.size() == 2);
  CHECK(all[1]["time"].GetDouble() - all[0]["time"].GetDouble() >= 1);
  CHECK(text(all[1]["path"]) == "/tenant/push.v1.PusherService/Push");
  CHECK(text(all[1]["login"]) == "ann:p@ss");
  CHECK(all[1]["labels"] == parse_json(R"({"__name__": "process_cpu", "env": "a b,c=}", "service_name": "shop"})"));
  CHECK(all[1]["types"] == parse_json(R"(["samples:count", "cpu:nanoseconds"])"));
  CHECK(stored("process_cpu", "leaves", "work") == kMillisecond);
}

TEST_CASE_FIXTURE(Pushing, "a refused push is not retried, a failing one three times, and neither shows the password") {
  const session::Request request{.push_url = "http://ann:secret@" +
                                             start("422 '503:Fri, 01 Jan 2100 00:00:00 GMT' 500 500 500")};
  const std::string refused = push_one_sample(request);
  CHECK(refused.find("HTTP 422, as scripted") != std::string::npos);
  CHECK(refused.find("secret") == std::string::npos);
  CHECK(requests().size() == 1);
  CHECK(push_one_sample(request).find("Retry-After: Fri") != std::string::npos);
  CHECK(requests().size() == 2);
  CHECK(push_one_sample(request).find("HTTP 500") != std::string::npos);
  CHECK(requests().size() == 5);
}

TEST_CASE_FIXTURE(Pushing, "a push to a server that trickles its answer is given up" * doctest::test_suite("full")) {
  CHECK(push_one_sample({.push_url = "http://" + start("trickle")}).empty());
  CHECK(requests().size() == 2);
}

TEST_CASE_FIXTURE(Pushing, "a profile past each of Pyroscope's limits arrives with all its time") {
  recording::Capture capture = ScriptedRecording::usual_capture();
  capture.off_cpu = true;
  ScriptedRecording script(capture);
  const recording::StackId main = script.stack({"main"});
  constexpr int kStacks = 17000;
  for (int i = 0; i < kStacks; ++i) {
    // The last ones' names alone are over 4 MiB.
    const std::string caller = std::string(i < kStacks - 500 ? 1 : 9000, 'f') + std::to_string(i);
    const recording::ThreadId thread = 2 + static_cast<recording::ThreadId>(i % 6000);
    script.add(recording::Thread{.id = thread, .process = 1, .tid = 200 + i % 6000, .name = std::to_string(thread)});
    script.samples(1, {.thread = thread, .stack = script.stack({caller, "wide"}, main)});
  }
  script.samples(3,
                 {.thread = 1, .stack = script.stack({"deep"}, script.stack(std::vector<std::string>(1020, "again")))});
  script.samples(1, {.thread = 1, .stack = main, .state = recording::ThreadState::blocked, .periods = 7});

  CHECK(push(script, {.push_url = "http://" + start()}, 7200 * kSecond) == "");
  CHECK(stored("process_cpu", "leaves", "wide") == kStacks * kMillisecond);
  CHECK(stored("process_cpu", "leaves", "deep") == 3 * kMillisecond);
  CHECK(stored("process_cpu", "roots", "app") == (kStacks + 3) * kMillisecond);
  CHECK(stored("off_cpu", "roots", "app") == 7 * kMillisecond);
  for (const Json& request : requests()) {
    CHECK(text(request["status"]) == "200");
    CHECK(request["series"].GetInt() == 1);
  }
}

TEST_CASE_FIXTURE(Pushing, "record --every pushes each interval once, and no command line") {
  must("skewless record --every 0.3 -o p.skl --label env=test --push http://" + start() +
           " -- sh -c 'shares 0.7 canary-51c2; true'",
       directory.path());
  std::int64_t samples = 0;
  for (const auto& file : std::filesystem::directory_iterator(directory.path()))
    for (const recording::Sample& sample : records_in<recording::Sample>(file.path())) samples += sample.periods;
  CHECK(stored("process_cpu", "roots", "shares") + stored("process_cpu", "roots", "sh") == samples * (kSecond / 997));
  CHECK(requests().size() >= 2);
  for (const Json& request : requests())
    CHECK(request["labels"] == parse_json(R"({"__name__": "process_cpu", "env": "test", "service_name": "sh"})"));
  check_no_overlap();
  CHECK(slurp(served / "requests.jsonl").find("sixty") != std::string::npos);
  CHECK(slurp(served / "requests.jsonl").find("canary") == std::string::npos);
}

TEST_CASE_FIXTURE(Pushing, "what two windows of --last share is pushed once") {
  const Background target("exec shares 1000");
  BackgroundRecord recorder(directory, fmt::format("--last 60 --push http://{} -p {}", start(), target.pid()));
  for (std::size_t pushed = 1; pushed <= 2; ++pushed) {
    let_run(target.pid(), 0.1);
    recorder.signal(SIGUSR2);
    wait_until([&] { return requests().size() == pushed; });
  }
  check_no_overlap();
  CHECK(stored("process_cpu", "roots", "shares") ==
        static_cast<std::int64_t>(open_recording(directory / "profile.2.skl").stacks.count()) * (kSecond / 997));
}

TEST_CASE_FIXTURE(Pushing, "while the server fails or never answers, intervals go on and the disk stays bounded") {
  std::string answers;
  SUBCASE("it fails") { answers = "'400*'"; }
  SUBCASE("it never answers") { answers = "silent"; }
  const Background target("exec shares 1000");
  Background recorder(fmt::format("exec skewless record --every 0.2 --keep 2 -o p.pb.gz --push http://{} -p {}",
                                  start(answers), target.pid()),
                      directory.path());
  // Pushes that held up their intervals would let no more than four through in the 30 s of the first.
  wait_until([&] { return !run("ls p.1[2-9].pb.gz p.[2-9]?.pb.gz; true", directory.path()).out.empty(); });
  CHECK(requests().size() <= (answers == "silent" ? 2 : 100));
  recorder.signal(SIGTERM);
  const Outcome outcome = recorder.wait();
  INFO(outcome.err);
  CHECK(outcome.status == 125);
  if (answers == "silent") {
    CHECK(outcome.err.find("the server does not keep up") != std::string::npos);
    CHECK(outcome.err.find("had not answered when a signal ended") != std::string::npos);
    CHECK(outcome.err.find("no answer") == std::string::npos);
  }
  CHECK(must("ls -A | tr -d 0-9", directory.path()) == "p..pb.gz\np..pb.gz\n");
}

TEST_CASE_FIXTURE(Pushing, "a signal ends the wait for the last push") {
  Background recorder("exec skewless record -o p.skl --push http://" + start("silent") + " -- shares 0.05",
                      directory.path());
  wait_until([&] { return !requests().empty(); });
  recorder.signal(SIGINT);
  CHECK(recorder.wait().err.find("had not answered when a signal ended") != std::string::npos);
  CHECK(requests().size() == 1);
}

TEST_CASE("addresses and labels that cannot be pushed are refused beforehand") {
  for (const char* url : {"", "localhost:4040", "ftp://localhost", "http://", "http://localhost:0",
                          "http://localhost:99999", "http://localhost/a b", "http://localhost/?a"})
    CHECK_THROWS_AS(share::check_push_url(url), Error);
  CHECK_NOTHROW(share::check_push_url("https://[::1]:4040/ingest"));
  for (const recording::Label& label :
       std::vector<recording::Label>{{"a-b", "c"}, {"1a", "c"}, {"a", "\n"}, {"a", std::string(2049, 'b')}})
    CHECK_THROWS_AS(share::check_push_labels({label}), Error);
  CHECK_THROWS_AS(share::check_push_labels({{"a.b", "c"}, {"a_b", "d"}}), Error);
  std::vector<recording::Label> many;
  while (many.size() < 28) many.push_back({"a" + std::to_string(many.size()), "b"});
  CHECK_NOTHROW(share::check_push_labels(many));
  many.push_back({"last", "b"});
  CHECK_THROWS_AS(share::check_push_labels(many), Error);
}

}  // namespace
}  // namespace skewless::test::share_push_test
