// A recording whose contents the test dictates, so that the right output is known beforehand.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/recording/writer.h"

namespace skewless::test {

// It is sampled at 1000 Hz from kStart on. Process 1 (pid 100), its thread 1 and module 1 exist, all called "app".
class ScriptedRecording {
 public:
  static constexpr Nanos kStart = 50 * kSecond;
  static constexpr Nanos at(int milliseconds) { return kStart + milliseconds * kMillisecond; }
  static recording::Capture usual_capture();

  explicit ScriptedRecording(const recording::Capture& capture = usual_capture());

  void add(recording::Record record) { writer_.add(std::move(record)); }
  void begin_segment();
  // `caller` with one more frame, which gets no name.
  recording::StackId push(recording::StackId caller, recording::ModuleId module, std::uint64_t offset);
  // `caller` with frames of these functions, outermost first.
  recording::StackId stack(const std::vector<std::string>& functions, recording::StackId caller = 0,
                           recording::ModuleId module = 1);
  // Copies of `sample`, a period apart. Without a time, they follow the ones before.
  void samples(int count, recording::Sample sample);

  // Writes the file, with the names last, as `record` does. One that is not finished has no End.
  void save(const std::string& path, bool finished = true, std::int64_t taken = -1);
  // The same, of a command that has run to its end.
  void save_whole_run(const std::string& path);

 private:
  std::string bytes_ = recording::file_header();
  recording::Writer writer_{[this](std::string_view chunk) { bytes_ += chunk; }};
  std::map<std::pair<recording::ModuleId, std::string>, std::uint64_t> offsets_;
  recording::StackId nodes_ = 0;
  Nanos period_;
  Nanos next_time_ = kStart;
};

}  // namespace skewless::test
