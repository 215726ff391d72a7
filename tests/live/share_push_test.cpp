// `record --push`, against a stand-in for Pyroscope on loopback.
#include <doctest/doctest.h>

#include <csignal>

#include "support/pushing.h"
#include "support/recorder.h"
#include "support/records.h"

namespace skewless::test::share_push_test {
namespace {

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

}  // namespace
}  // namespace skewless::test::share_push_test
