// Which waits are idle, and which hold a program up. The stacks are those of real servers and clients.
#include <doctest/doctest.h>

#include <cmath>

#include "support/scripted_waits.h"

namespace skewless::test::idle_waits_test {
namespace {

using doctest::Approx;
using recording::ThreadId;
using Tenths = std::map<std::string, int>;

struct Waiting : ScriptedWaits {
  // "KIND FUNCTION", with whole tenths of a second.
  Tenths sites(bool idle, const std::string& options = "") const {
    Tenths found;
    const Json json = report(options);
    for (const rapidjson::Value& row : json["wait_sites"].GetArray())
      if (row["idle"].GetBool() == idle)
        found[text(row["kind"]) + " " + text(row["function"])] +=
            static_cast<int>(std::lround(10 * row["seconds"].GetDouble()));
    return found;
  }
  Tenths idle() const { return sites(true); }
  Tenths held_up(const std::string& options = "") const { return sites(false, options); }
};

const Waiting::Frames kForClient{{"PostgresMain", "pq_getbyte", "secure_read", "WaitEventSetWait"}, {"ep_poll"}};

TEST_CASE_FIXTURE(Waiting, "a lock that is never released comes first, though idle threads wait in the same function") {
  for (ThreadId id = 2; id < 10; ++id) thread(id, "backend");
  for (ThreadId id = 2; id < 8; ++id) waits(id, 0, 1000, kForClient, kNobody);
  for (ThreadId id = 8; id < 10; ++id)
    waits(id, 0, 1000,
          {{"PostgresMain", "heap_update", "XactLockTableWait", "LockAcquireExtended", "ProcSleep", "WaitLatch",
            "WaitEventSetWait"},
           {"ep_poll"}},
          kNobody);
  waits(1, 0, 300, {{"XLogFlush"}, {"vfs_fsync"}}, {recording::WakerKind::disk});
  save();
  CHECK(idle() == Tenths{{"poll WaitEventSetWait", 60}});
  const Json json = report();
  CHECK(text(json["wait_sites"][0]["kind"]) == "lock");
  CHECK(text(json["wait_sites"][0]["under"]) == "XactLockTableWait");
  CHECK(json["wait_sites"][0]["seconds"].GetDouble() == Approx(2));
  CHECK(holds(skewless("report p.skl").out, "lock  XactLockTableWait, in WaitEventSetWait"));
}

TEST_CASE_FIXTURE(Waiting, "a thread that commits, writes or sleeps through the capture is not idle") {
  for (ThreadId id = 2; id < 6; ++id) thread(id, "backend");
  waits(1, 0, 1000, {{"WalWriterMain", "WaitLatch", "WaitEventSetWait"}, {"ep_poll"}}, kNobody);
  waits(2, 0, 1000, {{"CommitTransactionCommand", "SyncRepWaitForLSN", "WaitLatch", "WaitEventSetWait"}, {"ep_poll"}},
        kNobody);
  waits(3, 0, 1000, {{"DoCopyTo", "secure_write", "WaitEventSetWait"}, {"ep_poll"}}, kNobody);
  waits(4, 0, 1000, {{"PortalRun", "pg_sleep", "WaitLatch", "WaitEventSetWait"}, {"ep_poll"}}, kNobody);
  waits(5, 0, 1000, {{"log_line"}, {"__x64_sys_write", "pipe_write"}}, kNobody);
  save();
  CHECK(idle() == Tenths{{"poll WaitEventSetWait", 10}});
  CHECK(held_up() == Tenths{{"poll WaitEventSetWait", 20}, {"sleep WaitEventSetWait", 10}, {"pipe log_line", 10}});
  const std::string shown = skewless("report p.skl").out;
  for (const std::string use : {"SyncRepWaitForLSN", "secure_write", "pg_sleep"})
    CHECK(shown.find(use + ", in WaitEventSetWait") < shown.find("Idle threads"));
}

TEST_CASE_FIXTURE(Waiting, "what is idle by its length alone is called presumed, and each path of it is shown") {
  const Names uses{"CheckpointerMain", "WalWriterMain", "BackgroundWriterMain", "ApplyLauncherMain", "await_standby"};
  ThreadId id = 1;
  for (const std::string& use : uses) {
    thread(++id, "postgres");
    waits(id, 0, 1000, {{"main", use, "app+0x10", "WaitLatch", "WaitEventSetWait"}, {"ep_poll"}}, kNobody);
  }
  waits(1, 0, 1000, kForClient, kNetwork);
  thread(++id, "writer");
  waits(id, 0, 1000, {{"write_loop"}, {"ep_poll"}}, kNobody);
  save();
  CHECK(held_up().empty());
  const Json json = report();
  for (const rapidjson::Value& row : json["wait_sites"].GetArray())
    CHECK(row["idle_presumed"].GetBool() == (text(row["under"]) != "secure_read"));
  const std::string shown = skewless("report p.skl").out;
  CHECK(holds(shown, "6 s presumed idle, 1 s idle"));
  for (const std::string& use : uses) CHECK(holds(shown, use + ", in WaitEventSetWait"));
}

TEST_CASE_FIXTURE(Waiting, "a handler that waits for a backend is not idle because it is named for serving") {
  for (ThreadId id = 2; id < 5; ++id) thread(id, "handler");
  waits(1, 0, 1000, {{"main"}, {"sys_poll"}, {"BaseServer.serve_forever"}}, kNetwork);
  waits(2, 0, 1000, {{"serve_page"}, {"tcp_recvmsg"}}, kNetwork);
  for (const auto& [id, handler] : {std::pair(3U, "serve"), {4U, "accept_order"}})
    waits(id, 0, 1000, {{handler}, {"tcp_recvmsg"}, {"HTTPConnection.getresponse", "HTTPResponse.begin"}}, kNetwork);
  save();
  CHECK(idle() == Tenths{{"poll main", 10}});
  CHECK(held_up() == Tenths{{"network serve_page", 10}, {"network serve", 10}, {"network accept_order", 10}});
}

TEST_CASE_FIXTURE(Waiting, "a sleep is a sleep whether or not the capture sees it end") {
  const Frames sleeping{{"rebuild"}, {"do_nanosleep"}};
  SUBCASE("it runs out") { waits(1, 0, 1000, sleeping, kTimer); }
  SUBCASE("it goes on") { waits(1, 0, 1000, sleeping, kNobody); }
  save();
  CHECK(idle().empty());
  CHECK(held_up() == Tenths{{"sleep rebuild", 10}});
}

TEST_CASE_FIXTURE(Waiting, "threads that wake each other where they all wait contend, whatever the filters keep") {
  const Frames taking{{"handle", "take"}, {"futex_wait"}};
  for (ThreadId id = 2; id < 6; ++id) thread(id, fmt::format("worker{}", id));
  const auto worker = [](int turn) { return static_cast<ThreadId>(2 + turn % 4); };
  for (int turn = 0; turn < 12; ++turn)
    waits(worker(turn), std::max(turn - 3, 0) * 100, turn * 100 + 1, taking,
          by(worker(turn + 3), {{"handle", "give_back"}}));
  save();
  CHECK(idle().empty());
  CHECK(held_up() == Tenths{{"lock take", 30}});
  CHECK(held_up("--thread worker5") == Tenths{{"lock take", 9}});
}

TEST_CASE_FIXTURE(Waiting, "a pool that passes wake-ups on is idle, and so is one that a producer feeds") {
  const Frames passing{{"work", "next_job"}, {"futex_wait"}};
  const Frames fed{{"consume"}, {"futex_wait"}};
  for (ThreadId id = 2; id < 6; ++id) thread(id, "pool");
  for (int start = 0; start < 1000; start += 100) {
    waits(2, start, start + 99, passing, by(1, {{"produce"}}));
    waits(3, start, start + 100, passing, by(2, passing));
    for (const ThreadId id : {4U, 5U}) waits(id, start, start + 70, fed, by(1, {{"produce"}}));
  }
  save();
  CHECK(idle() == Tenths{{"lock next_job", 20}, {"lock consume", 14}});
}

TEST_CASE_FIXTURE(Waiting, "threads that wait for a reply, a future or room in a queue are not idle") {
  for (ThreadId id = 2; id < 8; ++id) thread(id, "client");
  const Frames fetching{{"fetch_price"}, {"sys_poll"}};
  waits(1, 0, 400, fetching, kNetwork);
  waits(1, 400, 1000, fetching, kNobody);
  waits(2, 0, 1000, fetching, kNetwork);
  waits(3, 0, 1000, {{"PQgetResult", "pqWait"}, {"sys_poll"}}, kNobody);
  for (const ThreadId id : {4U, 5U})
    waits(id, 0, 1000, {{"render"}, {"futex_wait"}, {"concurrent.Future.result"}}, by(1, {{"fetch_price"}}));
  for (const ThreadId id : {6U, 7U})
    waits(id, 0, 1000, {{"log_line"}, {"futex_wait"}, {"Queue.put"}}, by(1, {{"fetch_price"}}));
  save();
  CHECK(idle().empty());
  CHECK(held_up() == Tenths{{"poll fetch_price", 20}, {"poll pqWait", 10}, {"lock render", 20}, {"lock log_line", 20}});
}

TEST_CASE_FIXTURE(Waiting, "an event loop is idle in a server, and holds up a command that ends by itself") {
  const Frames loop{{"main", "run_loop"}, {"ep_poll"}};
  for (int start = 0; start < 1000; start += 100) waits(1, start, start + 100, loop, kNetwork);
  SUBCASE("a server") {
    save();
    CHECK(idle() == Tenths{{"poll run_loop", 10}});
    CHECK(holds(skewless("report p.skl").out, "what coroutines and promises wait for"));
  }
  SUBCASE("a command") {
    process(1, "app", 0, 1000);
    save();
    CHECK(held_up() == Tenths{{"poll run_loop", 10}});
  }
}

TEST_CASE_FIXTURE(Waiting, "a thread that waits below the place where it gets its work is in the middle of that work") {
  for (int start = 0; start < 2000; start += 1000) {
    waits(1, start, start + 50, kForClient, kNetwork);
    waits(1, start + 50, start + 1000, {{"PostgresMain", "run", "scan", "remote_rows", "await_socket"}, {"ep_poll"}},
          kNetwork);
  }
  save();
  CHECK(idle() == Tenths{{"poll WaitEventSetWait", 1}});
  CHECK(held_up() == Tenths{{"poll await_socket", 19}});
}

TEST_CASE_FIXTURE(Waiting, "a runtime's own pool is idle when it waits, however seldom, but not for the GIL") {
  thread(2, "pool");
  waits(2, 0, 300, {{}, {"futex_wait"}, {"_worker", "PyThread_acquire_lock_timed"}}, by(1, {{"main"}}));
  waits(1, 0, 1000, {{"main", "[waiting for the GIL]"}, {"futex_wait"}, {"pthread_cond_timedwait"}}, kTimer);
  save();
  CHECK(idle() == Tenths{{"lock PyThread_acquire_lock_timed", 3}});
  CHECK(held_up() == Tenths{{"lock [waiting for the GIL]", 10}});
}

TEST_CASE_FIXTURE(Waiting, "an idle thread's wait for a CPU is not idle time") {
  waits(1, 0, 1000, kForClient, kNetwork, 400);
  save();
  CHECK(idle() == Tenths{{"poll WaitEventSetWait", 6}});
  CHECK(held_up() == Tenths{{"cpu WaitEventSetWait", 4}});
}

TEST_CASE_FIXTURE(Waiting, "the plain report gives running and waiting time apart, the one that matters first") {
  thread(2, "worker");
  runs(2, 0, 300, {{"compress"}});
  runs(2, 300, 400, {{"checksum"}});
  waits(1, 0, 10'000, kForClient, kNobody);
  int on_disk = 0;
  SUBCASE("mostly running") { on_disk = 20; }
  SUBCASE("mostly waiting") { on_disk = 2000; }
  waits(2, 400, 400 + on_disk, {{"save_file"}, {"vfs_fsync"}}, {recording::WakerKind::disk});
  save();
  const std::string shown = skewless("report p.skl").out;
  INFO(shown);
  CHECK_FALSE(holds(shown + skewless("report p.skl --by library").out, "[off-cpu]"));
  CHECK(holds(shown, "75.0%      300  75.0%      300  app      compress"));
  CHECK(holds(shown, "disk  save_file"));
  CHECK(holds(shown, "10 s presumed idle"));
  CHECK((shown.find("save_file") < shown.find("compress")) == (on_disk == 2000));
  CHECK(shown.find("worker", shown.find("\nThreads")) < shown.find("app", shown.find("\nThreads")));
}

TEST_CASE_FIXTURE(Waiting, "the summary counts the waits that ended without a reported wake-up") {
  waits(1, 0, 100, {{"nap"}, {"do_nanosleep"}}, kTimer);
  script.add(recording::Wait{.thread = 1, .start = ScriptedRecording::at(100), .blocked = 5, .blocked_weight = 5});
  waits(1, 200, 10'000, kForClient, kNobody);
  save();
  CHECK(report()["waits"]["without_wakeup"].GetInt() == 1);
  CHECK(holds(skewless("report p.skl").out, "the kernel reported no wake-up for 1"));
}

}  // namespace
}  // namespace skewless::test::idle_waits_test
