/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The names of CRuby's methods, classes and files. */
#pragma once

#include "runtimes/ruby/layout.h"

/* 0 for what is no object on the heap. */
SKL_INLINE __u64 ruby_flags_of(struct skl_script_reader* reader, __u64 value) {
  return value < SKL_PAGE_BYTES || value % 8 ? 0 : skl_read_pointer(reader, value);
}

SKL_GLOBAL __u64 ruby_element(struct skl_script_reader* reader, __u64 array, __u64 index) {
  if (!reader) return 0;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  const __u64 flags = ruby_flags_of(reader, array);
  if ((flags & RUBY_TYPE_MASK) != RUBY_TYPE_ARRAY) return 0;
  const __u64 first = flags & RUBY_EMBEDDING_FLAG ? array + layout->array_embedded
                                                  : skl_read_pointer(reader, array + layout->array_pointer);
  return skl_read_pointer(reader, first + 8 * index);
}

/* Finds the characters of the scope, the name or the file, and mixes them into reader->hash. */
SKL_GLOBAL int ruby_read_text(struct skl_script_reader* reader, __u64 address, __u64 part) {
  if (!reader || part > SKL_CODE_FILE) return SKL_SCRIPT_BAD_FRAME;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  if (!skl_read_text_object(reader, address, layout->array_pointer + 8ULL)) return SKL_SCRIPT_UNREADABLE;
  __u64 flags = skl_text_field(reader, 0);
  if ((flags & RUBY_TYPE_MASK) == RUBY_TYPE_ARRAY) { /* the path as it was given, and the real one, if it is a file's */
    const __u64 paths =
        flags & RUBY_EMBEDDING_FLAG ? address + layout->array_embedded : skl_text_field(reader, layout->array_pointer);
    address = skl_read_pointer(reader, paths + 8);
    if (address < SKL_PAGE_BYTES) address = skl_read_pointer(reader, paths);
    if (!skl_read_text_object(reader, address, layout->array_pointer + 8ULL)) return SKL_SCRIPT_UNREADABLE;
    flags = skl_text_field(reader, 0);
  }
  __u64 bytes = skl_text_field(reader, layout->text_length);
  __u64 characters = skl_text_field(reader, layout->text_pointer);
  if (!(flags & RUBY_EMBEDDING_FLAG)) {
    characters = address + layout->text_embedded;
    if (layout->text_embedded == layout->text_length) bytes = flags >> 14 & 31;
  }
  skl_set_part(&reader->parts[part], characters, bytes, 0);
  if ((flags & RUBY_TYPE_MASK) != RUBY_TYPE_STRING || bytes >> 24) return SKL_SCRIPT_BAD_FRAME;
  return skl_hash_text(reader, characters, bytes) ? SKL_SCRIPT_GOES_ON : SKL_SCRIPT_UNREADABLE;
}

/* The table of symbols is an array of arrays, with a string and a symbol for each serial number. An operator's ID is
 * that number, and any other has four bits below it. */
SKL_INLINE __u64 ruby_text_of_id(struct skl_script_reader* reader, __u64 id) {
  enum { TABLE_AT = 16, IDS_PER_ARRAY = 512, ABOVE_OPERATORS = 1024 };
  const __u64 serial = id < ABOVE_OPERATORS ? id : id >> 4;
  const __u64 table = skl_read_pointer(reader, reader->task.process.bias + ruby_layout_of(reader)->symbols + TABLE_AT);
  return ruby_element(reader, ruby_element(reader, table, serial / IDS_PER_ARRAY), serial % IDS_PER_ARRAY * 2);
}

/* Up to 3.2, the value of a class's instance variable, in the order in which they were set; or 0 past the last. */
SKL_GLOBAL __u64 ruby_class_variable(struct skl_script_reader* reader, __u64 owner, __u64 index) {
  enum { EXTENSION_301 = 24, TABLE = 8, TABLE_COUNT = 16, TABLE_ENTRIES = 48, ENTRY_BYTES = 24, ENTRY_VALUE = 16 };
  enum { VALUES_302 = 32 };
  if (!reader) return 0;
  if (ruby_layout_of(reader)->version == 302)
    return skl_read_pointer(reader, skl_read_pointer(reader, owner + VALUES_302) + 8 * index);
  const __u64 table = skl_read_pointer(reader, skl_read_pointer(reader, owner + EXTENSION_301) + TABLE);
  if (index >= skl_read_pointer(reader, table + TABLE_COUNT)) return 0;
  return skl_read_pointer(reader, skl_read_pointer(reader, table + TABLE_ENTRIES) + index * ENTRY_BYTES + ENTRY_VALUE);
}

/* Which variable is which is kept elsewhere. But `class` names a class before its body can set any, and `Struct.new`
 * and the like set only a few, so the name is the first frozen string that begins as a constant does. */
SKL_INLINE bool ruby_is_class_name(struct skl_script_reader* reader, __u64 value) {
  if ((ruby_flags_of(reader, value) & (RUBY_TYPE_MASK | RUBY_FROZEN_FLAG)) != (RUBY_TYPE_STRING | RUBY_FROZEN_FLAG) ||
      ruby_read_text(reader, value, SKL_CODE_SCOPE) != SKL_SCRIPT_GOES_ON)
    return false;
  __u8 first = 0;
  skl_read(reader, &first, sizeof first, reader->parts[SKL_CODE_SCOPE].address);
  return (first >= 'A' && first <= 'Z') || first >= 0x80;
}

/* Sets the scope of the present code to the name of the class or module that owns it, if it has one. That of a
 * singleton method is the one that it was defined on. */
SKL_GLOBAL int ruby_read_scope(struct skl_script_reader* reader, __u64 owner) {
  enum { MOST_VARIABLES = 6 };
  if (!reader) return SKL_SCRIPT_BAD_FRAME;
  const struct ruby_layout* layout = ruby_layout_of(reader);
  reader->version = layout->version;
  __u64 flags = ruby_flags_of(reader, owner);
  if ((flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS && flags & layout->singleton_flag) {
    reader->version += RUBY_IS_SINGLETON;
    owner = layout->class_attached ? skl_read_pointer(reader, owner + layout->class_attached)
                                   : ruby_class_variable(reader, owner, 0);
    flags = ruby_flags_of(reader, owner);
  }
  if ((flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS || (flags & RUBY_TYPE_MASK) == RUBY_TYPE_MODULE) {
    const __u64 name = layout->class_name ? skl_read_pointer(reader, owner + layout->class_name) : 0;
    if (name >= SKL_PAGE_BYTES) return ruby_read_text(reader, name, SKL_CODE_SCOPE);
    SKL_NO_UNROLL
    for (__u64 i = 0; i < MOST_VARIABLES && !layout->class_name; ++i)
      if (ruby_is_class_name(reader, ruby_class_variable(reader, owner, i))) return SKL_SCRIPT_GOES_ON;
  }
  reader->parts[SKL_CODE_SCOPE].bytes = 0;
  return SKL_SCRIPT_GOES_ON;
}
