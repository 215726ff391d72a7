/* What a kernel's verifier, built as a shared library, exports. */
#pragma once

union bpf_attr;

/* The bpf() system call, with an error as a negative result. Its descriptors are real ones, which can be mapped,
 * duplicated and closed. Programs are verified and never run. One thread may call it at a time. */
long verifier_bpf(int command, union bpf_attr* attributes, unsigned size);
