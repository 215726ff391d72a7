// OTLP, as the protocol's own classes read it from a file and at a server.
#include <doctest/doctest.h>

#include "support/fleet.h"
#include "support/odd_names.h"
#include "support/pushing.h"
#include "support/reading.h"

namespace skewless::test::otlp_test {
namespace {

using namespace recording;

Json exported(const TempDir& directory, const std::string& arguments) {
  return parse_json(
      must(fmt::format("skewless export {} -o p.otlp && {} p.otlp", arguments, otlp_judge()), directory.path()));
}

std::uint64_t total_of(const rapidjson::Value& samples) {
  std::uint64_t total = 0;
  for (const rapidjson::Value& sample : samples.GetArray()) total += sample["value"].GetUint64();
  return total;
}

TEST_CASE_FIXTURE(Reading, "OTLP has the semantic conventions for processes, threads, containers, files and frames") {
  add_containers(script);
  script.add(Module{.id = 2, .kind = ModuleKind::script, .path = "[python]"});
  script.add(Module{.id = 3, .kind = ModuleKind::kernel, .path = "[kernel]"});
  script.add(ScriptCode{2, 1, Language::python, {"run", "/srv/a.py", 3}});
  script.add(Name{1, 0x40, SymbolStatus::named, {{"outer", "a.c", 3}, {"inlined", "a.h", 9}}});
  const StackId in_script = script.push(script.push(0, 1, 0x40), 2, ScriptPosition{1, 10}.offset());
  script.samples(2, {.stack = script.stack({"sys_read"}, in_script, 3)});
  save();
  const Json samples = exported(directory, "p.skl");

  const rapidjson::Value& cart = row_with(samples, "leaf", "count");
  for (const auto& [key, value] : std::map<const char*, std::string>{{"type", "cpu/nanoseconds"},
                                                                     {"period", "1000000 cpu/nanoseconds"},
                                                                     {"service.name", "cart"},
                                                                     {"container.id", std::string(64, 'b')},
                                                                     {"k8s.container.name", "cart"},
                                                                     {"k8s.pod.name", "cart-7d9"},
                                                                     {"k8s.namespace.name", "prod"},
                                                                     {"process.executable.name", "server"},
                                                                     {"thread.name", "server"}})
    CHECK(text(cart[key]) == value);
  CHECK(cart["process.pid"].GetInt() == 103);
  CHECK(cart["thread.id"].GetInt() == 103);
  CHECK(cart["value"].GetInt64() == 20 * kMillisecond);
  CHECK(cart["first"].GetInt64() == 1'700'000'000 * kSecond + 35 * kMillisecond);

  const rapidjson::Value& frames = row_with(samples, "leaf", "sys_read")["frames"];
  std::string seen;
  for (const rapidjson::Value& frame : frames.GetArray())
    seen += fmt::format("{} {}:{} {} {}\n", text(frame["name"]), text(frame["file"]), frame["line"].GetInt(),
                        text(frame["profile.frame.type"]), frame["address"].GetInt());
  CHECK(seen ==
        "sys_read :0 kernel 0\nrun (a.py) /srv/a.py:10 cpython 0\ninlined a.h:9 native 64\nouter a.c:3 native 64\n");
  CHECK(text(frames[3]["process.executable.build_id.gnu"]).starts_with("0123456789abcdef"));
  CHECK(exported(directory, "p.skl --pid 1").Empty());
}

TEST_CASE_FIXTURE(Reading, "odd names stay text in OTLP") {
  Counts expected;
  for (const OddName& name : odd_names()) {
    script.samples(1, {.stack = script.stack({name.raw})});
    expected[name.shown] = kMillisecond;
  }
  save();
  CHECK(counts_by(exported(directory, "p.skl"), "leaf", "value") == expected);
}

TEST_CASE("the values in OTLP add up to the report's, for time, waits, events and the heap") {
  const TempDir directory;
  const std::string fixtures = source_path("tests/fixtures/v1/");
  Counts by_type;
  for (const std::string& reading : released_readings()) {
    INFO(reading);
    const Json samples = exported(directory, fixtures + reading);
    CHECK(total_of(samples) == reported_weight(reading, fixtures));
    by_type.merge(counts_by(samples, "type", "value"));
  }
  for (const char* type :
       {"cpu/nanoseconds", "off_cpu/nanoseconds", "allocated_space/bytes", "inuse_space/bytes", "page-faults/count"})
    CHECK_MESSAGE(by_type.contains(type), type);
}

TEST_CASE("a folder is one OTLP message, with a resource for each host and container") {
  const TempDir directory;
  save_two_hosts(directory);
  const Json samples = exported(directory, "day");
  CHECK(total_of(samples) == reported_weight("day", directory.path()));
  CHECK(counts_by(samples, "host.name", "value") ==
        Counts{{"web1", 25'065 * kMillisecond}, {"web2", 65 * kMillisecond}});
  CHECK(counts_by(samples, "service.name", "value")["shop"] == 60 * kMillisecond);
}

struct OtlpServer : Pushing {
  session::Request request;
  int pushes = 0;

  void serve(const std::string& answers = "") {
    request = {.push_url = "http://" + start(answers, otlp_judge() + " --serve"),
               .push_format = session::PushFormat::otlp,
               .push_headers = {{"Authorization", "Bearer canary-77"}, {"X-Scope-OrgID", "team"}}};
  }
  std::string push_another() {
    ScriptedRecording script;
    script.samples(++pushes, {.stack = script.stack({"main"})});
    return push(script, request);
  }
  std::string statuses() const {
    std::string all;
    for (const Json& each : requests()) all += text(each["status"]) + " ";
    return all;
  }
};

TEST_CASE_FIXTURE(OtlpServer, "an OTLP push is sent again only where the specification allows, and not too soon") {
  serve("429:1 200 hangup 200 500 401 partial warning html huge");
  CHECK(push_another() == "");
  CHECK(push_another() == "");
  CHECK(holds(push_another(), "HTTP 500"));
  CHECK(holds(push_another(), "HTTP 401, as scripted for Bearer [hidden]. Check --push-header"));
  const std::string partial = push_another();
  CHECK(holds(partial, "rejected 1 of a push's profiles: as scripted"));
  CHECK(holds(partial, "is not pushed"));
  CHECK(push_another().ends_with("took the push, and warns: as scripted."));
  CHECK(holds(push_another(), "its answer is not OTLP's: <html>"));
  CHECK(holds(push_another(), "over 4 MiB"));
  CHECK(statuses() == "429 200 hangup 200 500 401 partial warning html huge ");
  CHECK(text(requests()[1]["headers"]["authorization"]) == "Bearer canary-77");
  CHECK(text(requests()[1]["headers"]["x-scope-orgid"]) == "team");
}

TEST_CASE_FIXTURE(OtlpServer, "a large profile goes in OTLP requests that each stand alone") {
  serve();
  ScriptedRecording script;
  add_containers(script);
  for (int i = 0; i < 500; ++i)
    script.samples(1, {.stack = script.stack({"main", std::string(9000, 'f') + std::to_string(i), "wide"})});
  CHECK(push(script, request) == "");
  CHECK(statuses() == "200 200 ");
  std::uint64_t total = 0;
  for (const Json& each : requests()) total += total_of(each["samples"]);
  CHECK(total == 565 * kMillisecond);
}

TEST_CASE("a bad header is refused without being repeated") {
  const TempDir directory;
  for (const char* header : {"canary", "'Bearer canary=='", "$'A=canary\\r\\nB: c'", "Content-Length=canary"}) {
    const Outcome outcome = run(
        fmt::format("skewless record --push http://127.0.0.1:1 --push-header {} -- true", header), directory.path());
    CHECK(outcome.status == 2);
    CHECK_MESSAGE((holds(outcome.err, "header") && !holds(outcome.err, "canary")), outcome.err);
  }
}

}  // namespace
}  // namespace skewless::test::otlp_test
