// Looking at the records of a recording.
#pragma once

#include <vector>

#include "core/base/files.h"
#include "core/recording/reader.h"

namespace skewless::test {

template <typename T>
std::vector<T> records_in(const std::string& path) {
  std::vector<T> found;
  recording::read(open_regular(path).get(), path, [&](const recording::Record& record) {
    if (const T* wanted = std::get_if<T>(&record)) found.push_back(*wanted);
  });
  return found;
}

}  // namespace skewless::test
