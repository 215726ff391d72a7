// Unwind tables on disk, so that a file's table is built once and not in every capture.
#pragma once

#include <optional>

#include "core/base/cache.h"
#include "core/process/file_cache.h"
#include "core/unwind/table.h"

namespace skewless::tables {

// Any user can give a file another's build id. So an entry also names the inode and the time at which that last
// changed, which only the kernel sets. `fd` is the open file.
std::optional<unwind::Table> find_cached(const Cache& cache, const process::MappedFile& file, int fd,
                                         unwind::RuleSet& rules);
void store_cached(const Cache& cache, const process::MappedFile& file, int fd, const unwind::Table& table,
                  unwind::RuleSet& rules);

// The stored form, which numbers the rules by itself.
std::string encode(const unwind::Table& table, const unwind::RuleSet& rules);
// Nothing unless every lookup in the result would stay within it.
std::optional<unwind::Table> decode(std::string_view bytes, unwind::RuleSet& rules);

}  // namespace skewless::tables
