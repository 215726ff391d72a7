/* Being first in LD_PRELOAD does not get every call. A module that is loaded with RTLD_DEEPBIND binds to its own
 * libraries first, and so does dlsym on a library's handle. Both read that library's symbol table, so we change it. */
#pragma once

/* From now on, `name` in the file that holds `code` means `ours`. `*theirs` is the function that is to be replaced;
 * if it is null, it gets the address of the file's own before any call can come. */
void redirect(const void* code, const char* name, void* ours, void** theirs);

/* Does the same for the calls that were bound to `theirs` before we ran. It is for functions that we cannot export,
 * because programs take their presence for a sign of one allocator. */
void rebind(const void* theirs, void* ours);
