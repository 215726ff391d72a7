#include "read/profile/interpreter_frames.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>
#include <string>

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

constexpr std::pair<Patterns, Patterns> kFilesAndPlumbing[]{{kPythonFiles, kPythonPlumbing},
                                                            {kRubyFiles, kRubyPlumbing},
                                                            {kPhpFiles, kPhpPlumbing},
                                                            {kNodeFiles, kNodePlumbing}};

bool matches_any(Patterns patterns, std::string_view text) {
  const std::string terminated(text);
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return fnmatch(pattern, terminated.c_str(), 0) == 0; });
}

}  // namespace

bool is_interpreter_plumbing(std::string_view function, std::string_view library, bool named) {
  // Compilers add ".cold", ".isra.0" and the like.
  const std::string_view base = function.substr(0, function.find_first_of(". "));
  for (const auto& [files, plumbing] : kFilesAndPlumbing)
    if (matches_any(files, library) && (!named || matches_any(plumbing, base))) return true;
  // A program may have CPython linked into it, whose own names are unmistakable.
  const bool cpython = base.starts_with("Py") || base.starts_with("_Py");
  return cpython && matches_any(kPythonPlumbing, base);
}

}  // namespace skewless::profile
