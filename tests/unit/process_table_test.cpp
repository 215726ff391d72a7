#include "core/process/process_table.h"

#include <doctest/doctest.h>

#include "core/process/host.h"
#include "support/shell.h"

namespace skewless::test::process_table_test {
namespace {

TEST_CASE("a process whose exit is never reported ends all the same, once its events are past") {
  process::Host host;
  process::ProcessTable table(host, process::OtherProcesses::ignore);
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
