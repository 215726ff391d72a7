#include <fnmatch.h>

#include <algorithm>
#include <span>
#include <string>

#include "core/base/strings.h"
#include "read/profile/clones.h"
#include "read/profile/frame_roles.h"

namespace skewless::profile {
namespace {

using Patterns = std::span<const char* const>;

constexpr const char* kPythonFiles[]{"python", "python[23]*", "libpython[23]*"};
constexpr const char* kPythonPlumbing[]{"_PyEval_*",
                                        "PyEval_Eval*",
                                        "_PyEvalFrame*",
                                        "_PyFrame_*",
                                        "_TAIL_CALL_*",
                                        "_PyJIT_Entry",
                                        "_Py*Vectorcall*",
                                        "Py*Vectorcall*",
                                        "_PyVectorcall_*",
                                        "_PyObject_*Call*",
                                        "PyObject_Call*",
                                        "PyCFunction_Call",
                                        "_Py_*Call*_StackRef*",
                                        "*_vectorcall",
                                        "*_vectorcall_*",
                                        "vectorcall_*",
                                        "cfunction_call",
                                        "call_function",
                                        "do_call_core",
                                        "function_code_fastcall",
                                        "object_vacall",
                                        "callmethod",
                                        "slot_tp_call",
                                        "slot_tp_init",
                                        "type_call",
                                        "gen_send_ex*",
                                        "gen_iternext",
                                        "_PyGen_Send",
                                        "PyGen_am_send",
                                        "PyIter_Send",
                                        "Py_BytesMain",
                                        "Py_Main",
                                        "Py_RunMain",
                                        "pymain_main",
                                        "pymain_run_*",
                                        "PyRun_*",
                                        "_PyRun_*",
                                        "pyrun_*",
                                        "run_mod",
                                        "run_eval_code_obj",
                                        "builtin_exec",
                                        "builtin_exec_impl",
                                        "t_bootstrap",
                                        "thread_run",
                                        "pythread_wrapper",
                                        "py_trampoline_evaluator"};

constexpr const char* kRubyFiles[]{"ruby", "ruby[0-9]*", "libruby*"};
constexpr const char* kRubyPlumbing[]{"vm_exec*",
                                      "rb_vm_exec",
                                      "vm_call*",
                                      "rb_vm_call*",
                                      "vm_sendish",
                                      "vm_invoke_*",
                                      "rb_vm_invoke_*",
                                      "vm_yield*",
                                      "vm_push_frame",
                                      "vm_pop_frame",
                                      "invoke_*block*",
                                      "invoke_bmethod",
                                      "rb_yield*",
                                      "rb_call0",
                                      "rb_call",
                                      "rb_funcall*",
                                      "*call_cfunc_*",
                                      "rb_iseq_eval*",
                                      "rb_ec_exec_node",
                                      "ruby_run_node",
                                      "ruby_exec_node",
                                      "thread_do_start*",
                                      "thread_start_func_*",
                                      "call_thread_start_func_*",
                                      "nt_start_func",
                                      "co_start",
                                      "fiber_entry",
                                      "rb_fiber_start"};

constexpr const char* kPhpFiles[]{"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*"};
constexpr const char* kPhpPlumbing[]{
    "execute_ex",  "execute_internal",      "zend_execute*",       "ZEND_*_HANDLER", "zend_*_helper*",
    "zend_call_*", "zend_generator_resume", "php_execute_script*", "do_cli"};

constexpr const char* kNodeFiles[]{"node", "nodejs", "libnode.so*"};
constexpr const char* kNodePlumbing[]{"Builtins_*Handler",
                                      "Builtins_*_Baseline",
                                      "Builtins_Baseline*",
                                      "Builtins_Interpreter*",
                                      "Builtins_JS*Entry*",
                                      "Builtins_JS*ConstructStub*",
                                      "Builtins_CEntry_*",
                                      "Builtins_Call*",
                                      "Builtins_Construct*",
                                      "Builtins_AdaptorWithBuiltinExitFrame*",
                                      "Builtins_ResumeGeneratorTrampoline",
                                      "v8::internal::Execution::*"};

// Node's file is mostly other things than V8.
constexpr const char* kNodeHelpers[]{"Builtins_*",
                                     "v8::*",
                                     "v8_*",
                                     "heap::base::*",
                                     "cppgc::*",
                                     "unibrow::*",
                                     "absl::*",
                                     "hwy::*",
                                     "simdutf::*",
                                     "std::*",
                                     "operator*",
                                     "*@plt",
                                     "PushAllRegistersAndIterateStack"};

constexpr const char* kJavaFiles[]{"libjvm.so", "\\[java]"};  // the second has the stubs
constexpr const char* kEverything[]{"*"};

struct Runtime {
  Patterns files;
  Patterns plumbing;
  Patterns helpers = kEverything;
};
constexpr Runtime kRuntimes[]{{kPythonFiles, kPythonPlumbing},
                              {kRubyFiles, kRubyPlumbing},
                              {kPhpFiles, kPhpPlumbing},
                              {kNodeFiles, kNodePlumbing, kNodeHelpers},
                              {kJavaFiles, {}}};

// What a runtime's file holds besides helpers. The rest of such work counts for the function that is named here.
constexpr const char* kOwnWork[]{// A collection of garbage is no fault of the line that happens to start it.
                                 "gc_collect_main", "_PyGC_Collect", "gc_start", "gc_marks_continue",
                                 "gc_sweep_continue", "zend_gc_collect_cycles", "v8::internal::Heap::CollectGarbage",
                                 // Libraries that some builds link in.
                                 "deflate*", "inflate*", "crc32*", "adler32*", "BZ2_*", "lzma_code", "ZSTD_*compress*",
                                 "sqlite3_*", "EVP_*", "SSL_*", "XML_Parse*", "ffi_call"};

constexpr const char* kSystemFiles[]{"libc.so*",     "libc-2*",      "libc.musl*", "libm.so*",  "libm-2*",
                                     "libpthread*",  "ld-*",         "libstdc++*", "libgcc_s*", "libjemalloc*",
                                     "libtcmalloc*", "libmimalloc*", "\\[vdso]"};

bool matches_any(Patterns patterns, std::string_view text) {
  const std::string terminated(text);
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return fnmatch(pattern, terminated.c_str(), 0) == 0; });
}

}  // namespace

NativeRole role_of(std::string_view function, std::string_view library, std::string_view source_file, bool named) {
  // Compilers add ".cold", ".isra.0" and the like.
  const std::string_view base = function.substr(0, function.find_first_of(". "));
  for (const Runtime& runtime : kRuntimes) {
    if (!matches_any(runtime.files, library)) continue;
    if (!runtime.plumbing.empty() && (!named || matches_any(runtime.plumbing, base))) return NativeRole::plumbing;
    const std::string_view name = bare_name(function);
    return matches_any(runtime.helpers, name) && !matches_any(kOwnWork, name) ? NativeRole::helper
                                                                              : NativeRole::own_work;
  }
  // A program may have CPython linked into it, whose own names are unmistakable. An extension's begin alike.
  const bool cpython = base.starts_with("Py") || base.starts_with("_Py");
  if (cpython && matches_any(kPythonPlumbing, base)) return NativeRole::plumbing;
  if (cpython && (!contains(library, ".so") || contains(source_file, "/include/python3"))) return NativeRole::helper;
  return matches_any(kSystemFiles, library) ? NativeRole::system : NativeRole::own_work;
}

}  // namespace skewless::profile
