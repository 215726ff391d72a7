#include <array>

#include "core/base/strings.h"
#include "read/profile/frame_roles.h"

namespace skewless::profile {
namespace {

using namespace std::string_view_literals;

constexpr std::array kAllocatorLibraries{"libskewless-heap"sv, "libjemalloc"sv, "libtcmalloc"sv, "libmimalloc"sv};

// Wrappers that would otherwise be the one function that allocates.
constexpr std::array kAllocatorNames{"malloc"sv,         "calloc"sv,
                                     "realloc"sv,        "reallocarray"sv,
                                     "xmalloc"sv,        "xcalloc"sv,
                                     "xrealloc"sv,       "sh_xmalloc"sv,
                                     "g_malloc"sv,       "g_malloc0"sv,
                                     "g_realloc"sv,      "new_arena"sv,
                                     "pymalloc_alloc"sv, "allocate_from_new_pool"sv};
constexpr std::array kAllocatorPrefixes{
    // C++
    "operator new"sv, "std::allocator<"sv, "std::allocator_traits<"sv, "std::__new_allocator<"sv,
    "__gnu_cxx::new_allocator<"sv, "std::__1::allocator<"sv, "std::__1::allocator_traits<"sv,
    "std::__1::__libcpp_allocate"sv, "std::__1::__libcpp_operator_new"sv, "llvm::allocate_buffer("sv,
    // Rust
    "__rust_alloc"sv, "__rust_realloc"sv, "__rdl_"sv, "__rustc::__r"sv, "alloc::alloc::"sv, "<alloc::alloc::"sv,
    "alloc::raw_vec::"sv, "<alloc::raw_vec::"sv, "std::sys::alloc::"sv, "<std::alloc::System"sv,
    "std::sys::unix::alloc::"sv, "std::sys::pal::unix::alloc::"sv,
    // Python and Ruby
    "PyMem_"sv, "_PyMem_"sv, "PyObject_Malloc"sv, "PyObject_Calloc"sv, "PyObject_Realloc"sv, "_PyObject_Malloc"sv,
    "_PyObject_Calloc"sv, "_PyObject_Realloc"sv, "_PyObject_Arena"sv, "ruby_xmalloc"sv, "ruby_xcalloc"sv,
    "ruby_xrealloc"sv, "objspace_xmalloc"sv, "objspace_xcalloc"sv, "objspace_xrealloc"sv};

}  // namespace

bool is_allocator_frame(std::string_view function, std::string_view library) {
  return starts_with_any(library, kAllocatorLibraries) || starts_with_any(function, kAllocatorPrefixes) ||
         std::ranges::count(kAllocatorNames, function) > 0;
}

// As in Go's own profiles, a block counts for the first function outside its runtime.
bool is_runtime_frame(std::string_view function, std::string_view library) {
  return starts_with_any(library, std::array{"libjvm"sv, "[java]"sv, "[jit]"sv}) ||
         (starts_with_any(function, std::array{"runtime."sv, "internal/runtime/"sv}) && function != "runtime.main" &&
          function != "runtime.goexit");
}

}  // namespace skewless::profile
