// --marker and --slowest, as filters and as a report.
#include <doctest/doctest.h>

#include "support/scripted_waits.h"

namespace skewless::test::slowest_test {
namespace {

using doctest::Approx;
using recording::MarkerPhase;

const ScriptedWaits::Frames kPolling{{"main", "loop"}, {"ep_poll"}};

struct Served : ScriptedWaits {
  void request(int start, int read, int end, std::uint64_t goroutine = 0, const char* name = "request") {
    script.add(recording::Marker{.thread = 1,
                                 .phase = MarkerPhase::interval,
                                 .time = ScriptedRecording::at(start),
                                 .duration = (end - start) * kMillisecond,
                                 .name = name,
                                 .text = name == recording::kRequestMarker ? "port 80" : "port 5432",
                                 .queued = (read - start) * kMillisecond,
                                 .task = goroutine});
  }
  void request_answered_in(int start, int end, const std::vector<std::string>& functions) {
    script.add(recording::Marker{.thread = 1,
                                 .phase = MarkerPhase::interval,
                                 .time = ScriptedRecording::at(start),
                                 .duration = (end - start) * kMillisecond,
                                 .name = "request",
                                 .stack = script.stack(functions)});
  }
  // Each runs for a millisecond.
  void usual_requests(int start, int end) {
    for (int time = start; time < end; time += 2) {
      runs(1, time, time + 1, {{"main", "answer"}});
      request(time, time, time + 1);
    }
  }
  // "STATE MILLISECONDS TEXT" for each.
  std::vector<std::string> causes(const std::string& options) const {
    const Json json = report(options);
    std::vector<std::string> rows;
    for (const rapidjson::Value& row : json["slowest"]["causes"].GetArray())
      rows.push_back(
          fmt::format("{} {:.0f} {}", text(row["state"]), 1000 * row["extra_seconds"].GetDouble(), text(row["text"])));
    return rows;
  }
};
using Rows = std::vector<std::string>;

TEST_CASE_FIXTURE(Served, "the slowest request's extra time is split into running, waiting and queueing") {
  thread(2, "indexer");
  usual_requests(0, 198);
  runs(1, 303, 304, {{"main", "answer"}});
  runs(1, 304, 314, {{"main", "answer", "render"}});
  waits(1, 314, 350, {{"main", "answer", "look_up", "pthread_mutex_lock"}, {"futex_wait"}}, by(2, {{"rebuild"}}), 6);
  request(300, 303, 350);
  runs(1, 400, 420, {{"main", "between"}});
  save();
  CHECK(causes("--slowest 1%") == Rows{"waiting 30 lock: look_up", "running 10 render", "queued 6 for a CPU",
                                       "queued 3 in the socket, until the server read it"});
  const Json json = report("--slowest 1");
  CHECK(text(json["slowest"]["causes"][0]["wakers"][0]["function"]) == "rebuild");
  CHECK(site(json, "look_up", "lock")["seconds"].GetDouble() == Approx(0.036));
  const rapidjson::Value& slowest = json["markers"][0]["slowest"];
  REQUIRE(slowest.Size() == 1);
  CHECK(slowest[0]["start"].GetDouble() == Approx(0.3));
  CHECK(slowest[0]["seconds"].GetDouble() == Approx(0.05));
  CHECK(slowest[0]["tid"].GetInt() == 100);
  CHECK(report()["markers"][0]["slowest"][0]["seconds"].GetDouble() == Approx(0.05));
  CHECK(folded("--slowest 1 --state running") == "app;main;answer 1\napp;main;answer;render 10\n");
  CHECK(folded("--marker request --state running") == "app;main;answer 100\napp;main;answer;render 10\n");
  CHECK(folded("--slowest 3 --to 0.2") == "app;main;answer 3\n");
  CHECK(holds(skewless("report p.skl --slowest 1").out, "woken by indexer in rebuild"));
}

TEST_CASE_FIXTURE(Served, "running time that is spread over many functions is one row, of their caller") {
  usual_requests(0, 20);
  for (int i = 0; i < 10; ++i)
    runs(1, 100 + 3 * i, 103 + 3 * i, {{"main", "answer", "plan", fmt::format("step_{}", i)}});
  request(100, 100, 130);
  save();
  CHECK(causes("--slowest 1") == Rows{"running 30 plan"});
}

TEST_CASE_FIXTURE(Served, "in an event loop, a request that another's work held up says so") {
  usual_requests(0, 100);
  waits(1, 100, 200, kPolling, kNetwork);
  runs(1, 200, 230, {{"main", "render"}});
  request(200, 200, 230);
  runs(1, 230, 231, {{"main", "answer"}});
  request(202, 230, 231);
  save();
  CHECK(causes("--slowest 2") == Rows{"running 15 render", "queued 14 behind other work, running in render"});
}

TEST_CASE_FIXTURE(Served, "requests that an event loop serves meanwhile are not blamed for one that it has put aside") {
  waits(1, 0, 10, kPolling, kNetwork);
  request(10, 10, 60);
  usual_requests(11, 57);
  SUBCASE("for a backend") {
    request(10, 10, 59, 0, "outgoing request");
    save();
    CHECK(causes("--slowest 1").at(0) == "waiting 49 for a reply from port 5432");
  }
  SUBCASE("for something unseen") {
    save();
    CHECK(causes("--slowest 1") ==
          Rows{"waiting 50 for a timer, a lock, its client or another thread, while its event loop was free"});
    CHECK(holds(skewless("report p.skl --slowest 1").out, "the line at which they were suspended"));
    CHECK(holds(skewless("report p.skl --slowest 1").out, "without a stack, as only some replies get one (100%)"));
  }
  SUBCASE("for the thread that woke the loop last") {
    thread(2, "worker");
    waits(1, 57, 59, kPolling, by(2, {{"hash_password"}}));
    save();
    CHECK(text(report("--slowest 1")["slowest"]["causes"][0]["wakers"][0]["function"]) == "hash_password");
  }
}

TEST_CASE_FIXTURE(Served, "calls that go on in the background are no request's, unless one is unusually long") {
  waits(1, 0, 10, kPolling, kNetwork);
  usual_requests(10, 300);
  request(300, 300, 350);
  usual_requests(303, 600);
  for (int time = 11; time < 590; time += 10) request(time + 1, time + 1, time + 9, 0, "outgoing request");
  std::string expected = "waiting 49 for a timer";  // the millisecond before its reply is its own
  waits(1, 301, 302, kPolling, kNetwork);
  SUBCASE("none") {}
  SUBCASE("an unusually long one") {
    request(310, 310, 340, 0, "outgoing request");
    expected = "waiting 30 for a reply";
  }
  save();
  CHECK(causes("--slowest 1").at(0).substr(0, 22) == expected);
}

TEST_CASE_FIXTURE(Served, "a request that computes in turns with others has that work, but not a steady job's") {
  const auto turns = [&](int start, int end) {
    for (int time = start; time < end; time += 6) {
      runs(1, time, time + 3, {{"main", "crunch"}});
      usual_requests(time + 4, time + 5);
    }
  };
  waits(1, 0, 10, kPolling, kNetwork);
  request(299, 299, 360);
  turns(300, 354);
  SUBCASE("its own") {
    usual_requests(10, 290);
    usual_requests(370, 600);
    save();
    CHECK(causes("--slowest 1").at(0) == "running 27 crunch");
    CHECK(report("--slowest 1")["slowest"]["causes"][0]["inferred"].GetBool());
  }
  SUBCASE("a steady job's") {
    turns(12, 290);
    turns(372, 600);
    save();
    CHECK(causes("--slowest 1").at(0).substr(0, 22) == "waiting 58 for a timer");  // the turn after its read is its own
  }
}

TEST_CASE_FIXTURE(Served, "requests that were put aside are told apart by what resumed them, and name their handlers") {
  waits(1, 0, 10, kPolling, kNetwork);
  request_answered_in(10, 70, {"node::Environment::RunTimers", "retry", "respond"});
  request_answered_in(100, 140, {"log_in"});
  usual_requests(11, 69);
  usual_requests(101, 139);
  save();
  const Rows rows = causes("--slowest 2");
  CHECK(rows.at(0).starts_with("waiting 30 until a timer resumed it"));
  CHECK(rows.at(1).starts_with("waiting 20 for a timer, a lock"));
  const std::string out = skewless("report p.skl --slowest 2").out;
  CHECK(holds(out, "then answered by respond < retry (100%)"));
  CHECK(holds(out, "then answered by log_in (100%)"));
  CHECK(holds(skewless("report p.skl --slowest 14 --top 12").out, "and 2 more"));
}

TEST_CASE_FIXTURE(Served, "a request has the awaits of its handler's task, and not of one that it only started") {
  script.add(recording::Module{.id = 2, .kind = recording::ModuleKind::script, .path = "[python]"});
  std::uint32_t id = 0;
  const auto call = [&](recording::StackId caller, const char* function, const char* file) {
    script.add(recording::ScriptCode{2, ++id, recording::Language::python, {function, file, 1}});
    return script.push(caller, 2, recording::ScriptPosition{id, 2}.offset());
  };
  const auto suspended = [&](std::uint64_t task, int start, int end, recording::StackId stack) {
    script.add(recording::TaskWait{1, task, ScriptedRecording::at(start), (end - start) * kMillisecond, stack});
  };
  waits(1, 0, 10, kPolling, kNetwork);
  request(10, 10, 70);
  usual_requests(11, 69);
  const recording::StackId handler = call(0, "handle", "/venv/site-packages/server.py");
  suspended(7, 10, 70, call(0, "audit", "/app.py"));
  const recording::StackId heartbeat = call(handler, "heartbeat", "/app.py");
  for (int time = 0; time < 200; time += 10) suspended(9, time, time + 10, heartbeat);
  suspended(8, 12, 48, call(handler, "load", "/app.py"));
  suspended(8, 48, 66, call(handler, "store", "/app.py"));
  runs(1, 200, 201, {{"main"}});
  save();
  CHECK(causes("--slowest 1") == Rows{"waiting 40 await: load (app.py:2)", "waiting 20 await: store (app.py:2)"});
}

TEST_CASE_FIXTURE(Served, "a request has its goroutine's time on any thread, and a label chooses samples") {
  thread(2, "app");
  const auto takes = [&](recording::ThreadId thread, int start, int end, std::uint64_t goroutine,
                         const char* function) {
    script.add(recording::TaskRun{thread, ScriptedRecording::at(start), goroutine, {{"job", function}}});
    runs(thread, start, end, {{function}});
  };
  takes(2, 0, 10, 7, "parse");
  takes(1, 0, 40, 8, "other");
  script.add(recording::TaskWait{1, 7, ScriptedRecording::at(10), 30 * kMillisecond,
                                 script.stack({"main.load", "sync.(*Mutex).Lock", "runtime.gopark"})});
  takes(1, 40, 45, 7, "reply");
  request(0, 0, 45, 7);
  save();
  CHECK(causes("--slowest 1") == Rows{"waiting 30 lock: main.load", "running 10 parse", "running 5 reply"});
  CHECK(folded("--slowest 1") == "app;parse 10\napp;reply 5\n");
  CHECK(folded("--label job=parse,job=other") == "app;other 40\napp;parse 10\n");
  CHECK(counts_by(report("--by label:job")["labels"]["job"], "name", "samples") ==
        Counts{{"other", 40}, {"parse", 10}, {"reply", 5}});
  CHECK(holds(skewless("report p.skl --label user=7").err, "nor any of its samples has a label 'user'"));
  CHECK(site(report(), "main.load", "lock")["seconds"].GetDouble() == Approx(0.03));
}

TEST_CASE_FIXTURE(Served, "the time for which a goroutine's thread was preempted is not given to its waits") {
  script.add(recording::TaskRun{1, ScriptedRecording::at(0), 7});
  runs(1, 0, 10, {{"spin"}});
  script.add(recording::Wait{.thread = 1,
                             .start = ScriptedRecording::at(10),
                             .runnable = 20 * kMillisecond,
                             .runnable_weight = 20 * kMillisecond,
                             .stack = script.stack({"spin"})});
  script.add(recording::TaskWait{1, 7, ScriptedRecording::at(30), 70 * kMillisecond,
                                 script.stack({"main.load", "sync.(*Mutex).Lock", "runtime.gopark"})});
  request(0, 0, 100, 7);
  save();
  CHECK(causes("--slowest 1") ==
        Rows{"waiting 70 lock: main.load", "queued 20 for a CPU, mostly while it computed in spin", "running 10 spin"});
}

TEST_CASE_FIXTURE(Served, "a goroutine's wait counts although it is stored before the first wait of a thread") {
  script.add(recording::TaskRun{1, ScriptedRecording::at(0), 7});
  runs(1, 0, 10, {{"parse"}});
  script.add(recording::TaskWait{1, 7, ScriptedRecording::at(10), 30 * kMillisecond,
                                 script.stack({"main.load", "sync.(*Mutex).Lock", "runtime.gopark"})});
  request(0, 0, 40, 7);
  waits(1, 50, 60, kPolling, kNetwork);
  save();
  CHECK(causes("--slowest 1") == Rows{"waiting 30 lock: main.load", "running 10 parse"});
  CHECK(site(report(), "main.load", "lock")["seconds"].GetDouble() == Approx(0.03));
}

TEST_CASE_FIXTURE(Served, "a handler that has none of the user's code has its waits") {
  script.add(recording::TaskWait{1, 7, ScriptedRecording::at(0), 40 * kMillisecond,
                                 script.stack({"net/http/httputil.(*ReverseProxy).ServeHTTP",
                                               "net/http.(*persistConn).roundTrip", "runtime.gopark"})});
  request(0, 0, 40, 7);
  runs(1, 50, 51, {{"main.main"}});
  save();
  CHECK(causes("--slowest 1") == Rows{"waiting 40 network: net/http/httputil.(*ReverseProxy).ServeHTTP"});
}

TEST_CASE_FIXTURE(Served,
                  "the idle carrier of a virtual thread holds no lock, and time before the recording is named") {
  waits(1, 0, 40, {{"java.util.concurrent.ForkJoinPool.awaitWork(WorkQueue)", "Unsafe_Park"}, {"futex_wait"}},
        kNetwork);
  request(-10, -10, 40);
  save();
  CHECK(causes("--slowest 1") == Rows{"waiting 40 in a parked virtual thread, whose stack is not read",
                                      "unknown 10 outside the time that is read"});
}

TEST_CASE_FIXTURE(Served, "a request whose goroutine was never seen says where to look, and so does an unknown label") {
  runs(1, 0, 10, {{"handler"}});
  request(0, 0, 100, 7);
  save();
  CHECK(holds(skewless("report p.skl --slowest 1").out, "HTTP/2"));
  CHECK(holds(skewless("report p.skl --by label:job").err, "no recording has a label 'job'"));
}

TEST_CASE_FIXTURE(Reading,
                  "a program's own markers filter a recording that has no waits, and a wrong name is refused") {
  const auto mark = [&](MarkerPhase phase, int time) {
    script.add(recording::Marker{1, phase, ScriptedRecording::at(time), 0, "frame"});
  };
  script.samples(10, {.stack = script.stack({"draw"})});
  script.samples(20, {.stack = script.stack({"load"})});
  for (const auto& [start, end] : {std::pair(2, 5), std::pair(10, 50)}) {
    mark(MarkerPhase::begin, start);
    mark(MarkerPhase::end, end);
  }
  save();
  CHECK(folded("--marker frame") == "app;draw 3\napp;load 20\n");
  CHECK(folded("--marker frame --slowest 50%") == "app;load 20\n");
  CHECK(holds(skewless("report p.skl --marker frame --slowest 1").out, "record with --off-cpu"));
  const Outcome refused = skewless("report p.skl --slowest 1");
  CHECK(refused.status == 2);
  CHECK(holds(refused.err, "no interval named 'request', only frame. Record a server under load with --requests."));
  for (const char* amount : {"0", "0%", "101%", "many"})
    CHECK(skewless(fmt::format("report p.skl --marker frame --slowest {}", amount)).status == 2);
}

}  // namespace
}  // namespace skewless::test::slowest_test
