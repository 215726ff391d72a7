#include "core/process/process_table.h"

#include <doctest/doctest.h>

#include "core/base/clock.h"
#include "support/shell.h"

namespace skewless::test::process_table_test {
namespace {

struct Indifferent : process::Observer {
  void began(process::Process&) override {}
  void mapped(process::Process&, const process::Mapping&) override {}
  void ended(process::Process&) override {}
  void changed(process::Thread&) override {}
  void forgotten(const process::Thread&) override {}
  void forgotten(const process::Process&) override {}
};

TEST_CASE("a process whose exit is never reported ends all the same, once its events are past") {
  Indifferent observer;
  process::ProcessTable table(observer, process::OtherProcesses::ignore);
  {
    const Background sleeper("exec sleep 1000");
    table.read(sleeper.pid(), 0);
    table.look_for_vanished(now());
    table.forget_before(now());
    REQUIRE(table.running_count() == 1);
  }
  const Nanos missed = now();
  table.look_for_vanished(missed);
  table.forget_before(missed);
  CHECK(table.running_count() == 1);
  table.forget_before(missed + 1);
  CHECK(table.running_count() == 0);
}

}  // namespace
}  // namespace skewless::test::process_table_test
