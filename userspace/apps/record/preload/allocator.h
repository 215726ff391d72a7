/* The allocator that the program would have used without us: the C library's, jemalloc, tcmalloc or another. */
#pragma once

#include <stdbool.h>

/* Whether the code at `address` is in the same file as its malloc. */
bool is_in_allocator(const void* address);
