#include "read/symbols/demangle.h"

#include <doctest/doctest.h>

namespace skewless::test::demangle_test {
namespace {

using symbols::demangle;

TEST_CASE("C++ symbols are demangled, with their clone suffix") {
  CHECK(demangle("_ZN5space5Class6methodEiPKc") == "space::Class::method(int, char const*)");
  CHECK(demangle("_Z4workv.cold") == "work() (.cold)");
  CHECK(demangle("_ZL4workv.llvm.1234") == "work()");
}

TEST_CASE("Rust's legacy symbols lose their hash and their escapes") {
  CHECK(demangle("_ZN4core3fmt5write17h0123456789abcdefE") == "core::fmt::write");
  CHECK(demangle("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.99") == "app::main::{{closure}}");
  CHECK(demangle(
            "_ZN70_$LT$alloc..vec..Vec$LT$T$C$A$GT$$u20$as$u20$core..ops..drop..Drop$GT$4drop17h0123456789abcdefE") ==
        "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop");
}

TEST_CASE("Rust's v0 symbols are demangled") {
  CHECK(demangle("_RNvNtCs1234_7mycrate3foo3bar") == "mycrate::foo::bar");
}

TEST_CASE("what is not a mangled symbol stays as it is") {
  for (const char* symbol : {"", "i", "main", "_Z", "_Run", "_ZN9tooshortE", "runtime.main"})
    CHECK(demangle(symbol) == symbol);
}

}  // namespace
}  // namespace skewless::test::demangle_test
