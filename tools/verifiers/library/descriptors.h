/* Descriptors of this process that stand for the kernel's files. */
#pragma once

int descriptor_for(void* file);
/* Null for any other descriptor. */
void* file_behind(int descriptor);
/* Sets the first bytes that a mapping of the descriptor shows. */
void set_contents(int descriptor, const void* bytes, unsigned long size);
