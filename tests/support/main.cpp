#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

#include "support/shell.h"

namespace skewless::test {
namespace {

// Notes what doctest's exit status does not tell.
struct Tally final : doctest::IReporter {
  static inline bool ran_none = false;
  static inline bool failed = false;
  static inline bool left_out = false;

  explicit Tally(const doctest::ContextOptions&) {}
  void test_run_end(const doctest::TestRunStats& totals) override {
    ran_none = totals.numTestCasesPassingFilters == 0;
    failed |= totals.numAssertsFailed != 0;
  }
  void test_case_exception(const doctest::TestCaseException& exception) override {
    (std::string_view(exception.error_string.c_str()).starts_with(kLeftOut) ? left_out : failed) = true;
  }

  void report_query(const doctest::QueryData&) override {}
  void test_run_start() override {}
  void test_case_start(const doctest::TestCaseData&) override {}
  void test_case_reenter(const doctest::TestCaseData&) override {}
  void test_case_end(const doctest::CurrentTestCaseStats&) override {}
  void test_case_skipped(const doctest::TestCaseData&) override {}
  void subcase_start(const doctest::SubcaseSignature&) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData&) override {}
  void log_message(const doctest::MessageData&) override {}
};

REGISTER_LISTENER("tally", 0, Tally);

}  // namespace
}  // namespace skewless::test

int main(int argc, char** argv) {
  using skewless::test::Tally;
  const int status = doctest::Context(argc, argv).run();
  if (Tally::ran_none) {
    std::fputs("No test case matches the filters.\n", stderr);
    return 1;
  }
  return Tally::left_out && !Tally::failed ? skewless::test::kExitLeftOut : status;
}
