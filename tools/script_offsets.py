#!/usr/bin/env python3
"""Writes userspace/capture/runtimes/NAME/offsets.h from the headers of each version of an interpreter, on x86-64.

    tools/script_offsets.py python|ruby|php FOLDER[:FOLDER...]...

An argument is the include path of one version. Rows for other versions are kept.

    python  PREFIX/include/python3.13
    php     PREFIX/include/php, as the package php-dev has it
    ruby    SOURCE:PREFIX/include/ruby-3.4.0:PREFIX/include/ruby-3.4.0/x86_64-linux, since vm_core.h is not installed
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent


@dataclass
class Interpreter:
    row_type: str
    declarations: str  # of the row's type, if the reader's header has none
    includes: str
    prints: str  # C statements that print the fields, in the order of the row's type
    below: tuple[str, ...] = ("",)  # the folders of headers, within each that is given


PYTHON = Interpreter(
    "Offsets",
    """struct Offsets {
  // Where _Py_DebugOffsets has the values of these fields of the layout.
  __u16 debug_runtime_interpreters, debug_interpreter_next, debug_interpreter_threads, debug_interpreter_gil;
  __u16 debug_interpreter_freed_code;
  python_layout layout;
};
""",
    """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#define V (PY_MAJOR_VERSION * 100 + PY_MINOR_VERSION)
#if V >= 314
#include <internal/pycore_frame.h>
#include <internal/pycore_interpframe.h>
#elif V >= 311
#include <internal/pycore_frame.h>
#endif
""",
    """
#if V >= 313
AT(debug_runtime_interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
AT(debug_interpreter_next, _Py_DebugOffsets, interpreter_state.next);
AT(debug_interpreter_threads, _Py_DebugOffsets, interpreter_state.threads_head);
AT(debug_interpreter_gil, _Py_DebugOffsets, interpreter_state.ceval_gil);
#endif
#if V >= 314
AT(debug_interpreter_freed_code, _Py_DebugOffsets, interpreter_state.code_object_generation);
#endif
printf(".layout = {");
IS(version, V);
#ifdef Py_GIL_DISABLED
IS(free_threaded, 1);
#endif
#if V <= 312
AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
#if V <= 311
AT(runtime_gil, _PyRuntimeState, ceval.gil);
#endif
AT(interpreter_next, PyInterpreterState, next);
#if V <= 310
AT(interpreter_threads, PyInterpreterState, tstate_head);
#else
AT(interpreter_threads, PyInterpreterState, threads.head);
#endif
#if V == 312
AT(interpreter_gil, PyInterpreterState, ceval.gil);
#endif
#endif
IS(gil_bytes, sizeof(struct _gil_runtime_state));
end = 0;
AT(thread_next, PyThreadState, next);
AT(thread_interpreter, PyThreadState, interp);
AT(thread_id, PyThreadState, thread_id);
#if V <= 310
AT(thread_frame, PyThreadState, frame);
#elif V <= 312
AT(thread_frame, PyThreadState, cframe);
#else
AT(thread_frame, PyThreadState, current_frame);
#endif
#if V >= 315
AT(thread_base_frame, PyThreadState, base_frame);
#endif
END(thread_bytes);
#if V == 311 || V == 312
IS(cframe_frame, offsetof(_PyCFrame, current_frame));
#endif

#if V <= 310
AT(frame_previous, PyFrameObject, f_back);
AT(frame_code, PyFrameObject, f_code);
AT(frame_position, PyFrameObject, f_lasti);
#else
AT(frame_previous, _PyInterpreterFrame, previous);
#if V <= 312
AT(frame_code, _PyInterpreterFrame, f_code);
AT(frame_position, _PyInterpreterFrame, prev_instr);
#else
AT(frame_code, _PyInterpreterFrame, f_executable);
AT(frame_position, _PyInterpreterFrame, instr_ptr);
#endif
AT(frame_owner, _PyInterpreterFrame, owner);
#endif
#if V == 311
AT(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if V >= 314 && defined(Py_GIL_DISABLED)
AT(frame_copy, _PyInterpreterFrame, tlbc_index);
#endif
END(frame_bytes);

#if V <= 310
AT(code_name, PyCodeObject, co_name);
#else
AT(code_name, PyCodeObject, co_qualname);
#endif
AT(code_file, PyCodeObject, co_filename);
#if V == 309
AT(code_lines, PyCodeObject, co_lnotab);
#else
AT(code_lines, PyCodeObject, co_linetable);
#endif
AT(code_first_line, PyCodeObject, co_firstlineno);
#if V >= 312
AT(code_version, PyCodeObject, co_version);
#endif
#if V >= 311
AT(code_first_traceable, PyCodeObject, _co_firsttraceable);
#if V >= 314 && defined(Py_GIL_DISABLED)
AT(code_copies, PyCodeObject, co_tlbc);
#endif
AT(code_bytes, PyCodeObject, co_code_adaptive);
#else
IS(code_bytes, sizeof(PyCodeObject));
#endif

AT(object_type, PyObject, ob_type);
AT(object_size, PyVarObject, ob_size);
AT(type_size, PyTypeObject, tp_basicsize);
AT(type_flags, PyTypeObject, tp_flags);
AT(bytes_data, PyBytesObject, ob_sval);
AT(text_length, PyASCIIObject, length);
AT(text_state, PyASCIIObject, state);
PyASCIIObject text = {.state = {.kind = 1}};
unsigned state;
memcpy(&state, &text.state, sizeof state);
IS(text_kind_shift, __builtin_ctz(state));
IS(text_ascii_data, sizeof(PyASCIIObject));
IS(text_data, sizeof(PyCompactUnicodeObject));
#if V >= 314
AT(type_name, PyTypeObject, tp_name);
AT(type_item_size, PyTypeObject, tp_itemsize);
AT(set_mask, PySetObject, mask);
AT(set_table, PySetObject, table);
AT(frame_stack_top, _PyInterpreterFrame, stackpointer);
AT(generator_state, PyGenObject, gi_frame_state);
AT(generator_frame, PyGenObject, gi_iframe);
AT(generator_bytes, PyGenObject, gi_iframe.localsplus);
IS(generator_awaited, V >= 315 ? 2 : 1);
IS(generator_delegating, FRAME_SUSPENDED_YIELD_FROM);
IS(generator_executing, FRAME_EXECUTING);
#endif
printf("}");
""",
    ("", "internal"),
)

RUBY = Interpreter(
    "ruby_layout",
    "",
    """
#include <ruby.h>
#include <ruby/version.h>
#include <vm_core.h>
#include <iseq.h>
#include <internal/class.h>
#define V (RUBY_API_VERSION_MAJOR * 100 + RUBY_API_VERSION_MINOR)
typedef struct rb_iseq_constant_body Body;
_Static_assert(imemo_iseq == 7 && RUBY_T_IMEMO == 0x1a && RUBY_FL_USHIFT == 12 && RSTRING_NOEMBED == 1 << 13 &&
               RARRAY_EMBED_FLAG == 1 << 13 && VM_FRAME_FLAG_FINISH == 0x20 && VM_FRAME_FLAG_CFRAME == 0x80 &&
               imemo_svar == 2 && imemo_ment == 6 && VM_ENV_FLAG_LOCAL == 2 && VM_FRAME_MAGIC_CFUNC == 0x55550001 &&
               VM_FRAME_MAGIC_DUMMY == 0x79990001 && RUBY_FL_FREEZE == 1 << 11 &&
               offsetof(struct iseq_insn_info_entry, line_no) == 0, "the reader's constants hold");
""",
    """
IS(version, V);
AT(context_stack, rb_execution_context_t, vm_stack);
AT(context_stack_words, rb_execution_context_t, vm_stack_size);
AT(context_frame, rb_execution_context_t, cfp);
AT(context_thread, rb_execution_context_t, thread_ptr);
AT(thread_context, rb_thread_t, ec);
AT(frame_pc, rb_control_frame_t, pc);
AT(frame_iseq, rb_control_frame_t, iseq);
AT(frame_environment, rb_control_frame_t, ep);
IS(frame_bytes, sizeof(rb_control_frame_t));
AT(iseq_body, rb_iseq_t, body);
end = 0;
AT(body_size, Body, iseq_size);
AT(body_instructions, Body, iseq_encoded);
AT(body_path, Body, location.pathobj);
AT(body_label, Body, location.label);
AT(body_first_line, Body, location.first_lineno);
AT(body_lines, Body, insns_info.body);
AT(body_line_count, Body, insns_info.size);
AT(body_line_index, Body, insns_info.succ_index_table);
END(body_bytes);
IS(line_bytes, sizeof(struct iseq_insn_info_entry));
#if V <= 302
AT(text_length, struct RString, as.heap.len);
#else
AT(text_length, struct RString, len);
#endif
AT(text_pointer, struct RString, as.heap.ptr);
AT(text_embedded, struct RString, as.embed.ary);
AT(array_pointer, struct RArray, as.heap.ptr);
AT(array_embedded, struct RArray, as.ary);
end = 0;
AT(method_definition, rb_callable_method_entry_t, def);
AT(method_id, rb_callable_method_entry_t, called_id);
AT(method_owner, rb_callable_method_entry_t, owner);
END(method_bytes);
AT(definition_id, rb_method_definition_t, original_id);
#if V >= 303
AT(class_name, struct RClass_and_rb_classext_t, classext.classpath);
AT(class_attached, struct RClass_and_rb_classext_t, classext.as.singleton_class.attached_object);
#endif
IS(singleton_flag, RUBY_FL_SINGLETON);
""",
)

PHP = Interpreter(
    "php_layout",
    "",
    """
#include <php.h>
#include <zend_generators.h>
_Static_assert(ZEND_INTERNAL_FUNCTION == 1 && ZEND_USER_FUNCTION == 2 && ZEND_EVAL_CODE == 4 && IS_STRING == 6 &&
               ZEND_CALL_TOP == 1 << 17, "the reader's constants hold");
""",
    """
IS(version, PHP_MAJOR_VERSION * 100 + PHP_MINOR_VERSION);
IS(globals_frame, offsetof(zend_executor_globals, current_execute_data));
AT(frame_instruction, zend_execute_data, opline);
AT(frame_function, zend_execute_data, func);
AT(frame_flags, zend_execute_data, This.u1.type_info);
AT(frame_previous, zend_execute_data, prev_execute_data);
END(frame_bytes);
AT(function_name, zend_function, common.function_name);
AT(function_scope, zend_function, common.scope);
END(function_common_bytes);
AT(function_instructions, zend_op_array, opcodes);
AT(function_size, zend_op_array, last);
AT(function_file, zend_op_array, filename);
AT(function_first_line, zend_op_array, line_start);
END(function_bytes);
AT(class_name, zend_class_entry, name);
AT(instruction_line, zend_op, lineno);
IS(instruction_bytes, sizeof(zend_op));
AT(text_type, zend_string, gc.u.type_info);
AT(text_length, zend_string, len);
AT(text_data, zend_string, val);
AT(generator_frame, zend_generator, execute_data);
AT(generator_delegate, zend_generator, node.parent);
AT(generator_placeholder, zend_generator, execute_fake);
""",
    ("", "main", "Zend", "TSRM"),
)

# END gives the bytes that cover the fields since the last END.
PROGRAM = """{includes}
#include <stddef.h>
#include <stdio.h>
#undef printf
#define IS(name, value) printf("." #name " = %d, ", (int)(value))
#define AT(name, type, field) IS(name, offsetof(type, field)), cover(offsetof(type, field) / 8 * 8 + 8)
#define END(name) IS(name, end), end = 0
static size_t end;
static void cover(size_t bytes) {{ end = bytes > end ? bytes : end; }}
int main(void) {{ {prints} }}
"""


def measure(interpreter: Interpreter, include_path: str) -> str:
    folders = [Path(folder) for folder in include_path.split(":")]
    flags = [f"-I{folder / below}" for folder in folders for below in interpreter.below]
    with tempfile.TemporaryDirectory() as scratch:
        source = PROGRAM.format(includes=interpreter.includes, prints=interpreter.prints)
        command = ["cc", "-w", "-D_GNU_SOURCE", "-O1", *flags]
        subprocess.run([*command, "-xc", "-", "-o", f"{scratch}/print"], input=source, text=True, check=True)
        fields = subprocess.run([f"{scratch}/print"], capture_output=True, text=True, check=True).stdout
    return "{" + fields.replace(", }", "}").rstrip(", ") + "},"


def version_of(row: str) -> tuple[int, bool]:
    return int(re.findall(r"\.version = (\d+)", row)[0]), ".free_threaded" in row


def wrap(row: str) -> str:
    lines = ["   "]
    for field in re.split(r"(?<=,) ", row):
        if len(lines[-1]) + 1 + len(field) > 120:
            lines.append("    ")
        lines[-1] += " " + field
    return "\n".join(lines) + "\n"


def main() -> None:
    interpreters = {"python": PYTHON, "ruby": RUBY, "php": PHP}
    if len(sys.argv) < 3 or sys.argv[1] not in interpreters:
        sys.exit(__doc__)
    name = sys.argv[1]
    interpreter = interpreters[name]
    table = TOP / f"userspace/capture/runtimes/{name}/offsets.h"
    old = re.findall(r"(?s)^    (\{.*?\},)$", table.read_text() if table.exists() else "", re.MULTILINE)
    rows = [" ".join(row.split()) for row in old] + [measure(interpreter, path) for path in sys.argv[2:]]
    by_version = {version_of(row): row for row in rows}
    table.write_text(
        f'// Written by tools/script_offsets.py.\n#pragma once\n\n#include "runtimes/{name}.h"\n\n'
        f"namespace skewless::runtimes::{name} {{\n\n{interpreter.declarations}"
        f"// clang-format off\ninline constexpr {interpreter.row_type} kOffsets[]{{\n"
        + "".join(wrap(by_version[version]) for version in sorted(by_version))
        + f"}};\n// clang-format on\n\n}}  // namespace skewless::runtimes::{name}\n"
    )


if __name__ == "__main__":
    main()
