#include "capture/features/requests/exchanges.h"

#include <doctest/doctest.h>

#include "pipeline/replay.h"

namespace skewless::test::exchanges_test {
namespace {

struct Serving : Replay {
  Serving() { kernel.exec(kFirstPid, first_program); }

  // Times are in milliseconds. The data of a read came at `arrived`.
  void read(int time, int arrived) { call(time, arrived, SKL_SOCKET_ACCEPTED, 100); }
  void write(int time, __u32 bytes = 100) { call(time, 0, SKL_SOCKET_ACCEPTED | SKL_SOCKET_WROTE, bytes); }
  void call(int time, int data_time, __u8 flags, __u32 bytes) {
    const auto at = [&](int after) { return after == 0 ? 0 : static_cast<__u64>(start + after * kMillisecond); };
    exchanges.add({{at(time)}, 0x1000, at(data_time), 0, identity, kFirstPid, kFirstPid, bytes, lost, 80, flags});
  }
  // "START+QUEUED-END " for each.
  std::string requests() {
    exchanges.record_all();
    std::string text;
    for (const recording::Marker& marker : finish()->records<recording::Marker>())
      text += fmt::format("{}+{}-{} ", (marker.time - start) / kMillisecond, marker.queued / kMillisecond,
                          (marker.time + marker.duration - start) / kMillisecond);
    return text;
  }

  capture::Exchanges exchanges{kernel.pipeline()};
  const Nanos start = kernel.now();
  __u32 identity = 1, lost = 0;
};

TEST_CASE_FIXTURE(Serving, "a request runs from its first data to its last write, however long the pauses in it") {
  write(1);  // of one from before the capture
  read(12, 10);
  read(15, 14);
  write(20);
  write(3000);
  read(4000, 0);
  write(4005);
  write(9000, 24);  // TLS's close_notify
  CHECK(requests() == "10+2-3000 4000+0-4005 ");
}

TEST_CASE_FIXTURE(Serving, "a request has the stack of the write that was slowest to come") {
  read(10, 10);
  const std::vector<Address> frames{0x1000, 0x2000, 0x3000};
  for (const auto& [time, end] :
       {std::pair{12, SKL_END_BAD_FRAME}, {50, SKL_END_DEPTH_LIMIT}, {55, SKL_END_BAD_FRAME}}) {
    call(time, 0, SKL_SOCKET_ACCEPTED | SKL_SOCKET_WROTE | SKL_SOCKET_HAS_STACK, 100);
    exchanges.add_reply_stack(kFirstPid, start + time * kMillisecond, {frames}, end);
  }
  exchanges.record_all();
  const recording::Marker marker = finish()->records<recording::Marker>().at(0);
  CHECK(marker.stack != 0);
  CHECK(marker.stack_end == SKL_END_DEPTH_LIMIT);
}

TEST_CASE_FIXTURE(Serving, "no request is joined to that of a later socket at the same address, or across lost calls") {
  read(10, 10);
  SUBCASE("another socket") { ++identity; }
  SUBCASE("lost calls") { ++lost; }
  read(500, 499);
  write(501);
  CHECK(requests() == "499+1-501 ");
}

TEST_CASE_FIXTURE(Serving, "a connection whose requests come before the last reply has gone gives no figure") {
  for (int time = 10; time < 200; time += 10) {
    read(time, time - 6);
    write(time + 5);
  }
  CHECK(requests().empty());
}

}  // namespace
}  // namespace skewless::test::exchanges_test
