#include <doctest/doctest.h>

#include "apps/share/pyroscope.h"
#include "core/base/error.h"
#include "support/pushing.h"

namespace skewless::test::share_push_test {
namespace {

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

TEST_CASE_FIXTURE(Pushing, "a push names a script's function with its place, though this interval has no namesake") {
  using namespace recording;
  ScriptedRecording script;
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[node]"});
  script.add(ScriptCode{2, 1, Language::javascript, {"run", "/srv/a.js", 3}});
  script.add(ScriptCode{2, 2, Language::javascript, {"(anonymous)", "/srv/a.js", 9}});
  for (const std::uint32_t code : {1U, 2U})
    script.samples(1, {.stack = script.push(0, 2, ScriptPosition{code, 10}.offset())});
  CHECK(push(script, {.push_url = "http://" + start()}) == "");
  CHECK(stored("process_cpu", "leaves", "run (a.js)") == kMillisecond);
  CHECK(stored("process_cpu", "leaves", "(anonymous) (a.js:9)") == kMillisecond);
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
