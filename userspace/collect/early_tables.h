// The tables that must be there before the first sample.
#pragma once

#include <memory>
#include <vector>

#include "tables/table_store.h"

namespace skewless::collect {

// A sample that waits for a table has its virtual machine's frames read late, when the garbage collector may have moved
// what they point to. So this builds the tables of the machines that these processes run, and waits up to two seconds.
// The tables last as long as the result.
[[nodiscard]] std::vector<std::shared_ptr<process::MappedFile>> build_early_tables(const std::vector<Pid>& pids,
                                                                                   process::FileCache& files,
                                                                                   tables::TableStore& tables);

}  // namespace skewless::collect
