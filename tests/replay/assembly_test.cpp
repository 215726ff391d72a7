// Other projects' assembly, stopped at every instruction and checked against the calls that were seen to happen.
#include <set>

#include "replay/calls_in_progress.h"
#include "support/library_workloads.h"

#ifdef __x86_64__
namespace skewless::test::assembly_test {
namespace {

// Steps through each stretch from work_begins to work_ends.
std::size_t check_work(const std::vector<std::string>& command, const std::string& variable = "") {
  INFO(command.back(), " ", variable);
  SteppedProcess process(command, variable);
  process.run_to_main();
  const Address begins = process.address_of("work_begins");
  const Address ends = process.address_of("work_ends");
  std::size_t stops = 0;
  while (process.run_to(begins)) stops += check_against_calls(process, ends);
  return stops;
}

// Each hides more of the processor from OpenSSL, which then chooses other code: SHA-NI and AVX-512; AVX2, BMI and ADX
// too; AVX too; AES-NI and PCLMULQDQ too; SSSE3 too.
const std::vector<std::string> kProcessors{"",
                                           "OPENSSL_ia32cap=~0:~0xffffffffe0230000",
                                           "OPENSSL_ia32cap=~0:0",
                                           "OPENSSL_ia32cap=~0x1000000000000000:0",
                                           "OPENSSL_ia32cap=~0x1200000200000000:0",
                                           "OPENSSL_ia32cap=~0x1200020200000000:0"};

TEST_CASE("at every instruction of GMP's multiplication and of glibc's, the step gives the calls in progress") {
  CHECK(check_work({assembly_workload(), "0", "gmp"}) > 3000);
  CHECK(check_work({assembly_workload(), "0", "printf"}) > 3000);
}

TEST_CASE("at every instruction of OpenSSL's usual digests and ciphers, the step gives the calls in progress") {
  CHECK(check_work({assembly_workload(), "0", "sha256", "sha512", "aes-128-gcm", "aes-128-xts", "chacha20-poly1305"}) >
        20'000);
}

TEST_CASE("on any processor, every instruction of OpenSSL's assembly gives the calls in progress" *
          doctest::test_suite("full")) {
  for (const std::string& processor : kProcessors) {
    for (const char* name :
         {"md5", "sha1", "sha256", "sha512", "sha3-256", "aes-128-cbc", "aes-128-ctr", "aes-128-ecb", "aes-128-gcm",
          "aes-128-ocb", "aes-128-xts", "chacha20-poly1305", "camellia-128-cbc", "rsa"})
      CHECK_MESSAGE(check_work({assembly_workload(), "0", name}, processor) > 300, std::string(name), " ", processor);
  }
}

TEST_CASE("at every instruction of LuaJIT's interpreter and traces, the step gives the calls in progress") {
  for (const char* compiler : {"exits", "off"}) {
    CHECK(check_work({lua_workload(), lua_script(), "0", compiler, "arithmetic", "spills", "strings", "coroutines",
                      "ffi", "callback"}) > 5000);
  }
}

TEST_CASE("at every instruction of Boost.Context's switches, a stack ends at the base of the one in use") {
  SteppedProcess process({fiber_workload()});
  process.run_to_main();
  REQUIRE(process.run_to(process.address_of("switch_often")));
  const Address first_sp = process.registers().by_dwarf_number[SKL_REGISTER_SP];
  std::set<std::string> on_fiber;
  while (process.step() && process.name_of(process.registers().pc) != "main") {
    const Walked walked = process.walk();
    const bool is_on_fiber = first_sp - process.registers().by_dwarf_number[SKL_REGISTER_SP] > 64 * kKiB;
    INFO(process.describe(walked.frames));
    REQUIRE(walked.end == SKL_END_COMPLETE);
    REQUIRE(process.name_of(walked.frames.back()) == (is_on_fiber ? "make_fcontext" : "_start"));
    if (is_on_fiber) on_fiber.insert(process.name_of(walked.frames.front()));
  }
  for (const char* name : {"jump_fcontext", "make_fcontext", "switch_back"})
    CHECK_MESSAGE(on_fiber.contains(name), name);
}

}  // namespace
}  // namespace skewless::test::assembly_test
#endif
