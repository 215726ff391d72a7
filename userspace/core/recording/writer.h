#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "core/recording/records.h"

namespace skewless::recording {

// The first bytes of every recording.
std::string file_header();

// Turns records into chunks. Define a thing before the first record that refers to it.
class Writer {
 public:
  // Gets one whole chunk at a time. A recording is file_header() and then these, so appending to one is the same.
  using Sink = std::function<void(std::string_view chunk)>;

  explicit Writer(Sink sink);
  ~Writer();

  void add(Record record);
  void add(const Sample& sample);  // allocates nothing once the buffers have grown
  // Hands over what was added. Nothing else does, the destructor included, unless a chunk is full.
  void flush();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skewless::recording
