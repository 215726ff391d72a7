// Where a capture's segments go.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "core/base/output_file.h"
#include "core/process/file_cache.h"
#include "core/recording/records.h"

namespace skewless::pipeline {

// The files that frames lie in, held open until they are named.
using HeldFiles = std::map<recording::ModuleId, std::shared_ptr<process::MappedFile>>;

class Destination {
 public:
  virtual ~Destination() = default;
  virtual void write(std::string_view chunk) = 0;
  virtual bool wants_segment_ended(Nanos now) const = 0;
  // All of the segment's chunks have been written.
  virtual void end_segment(Nanos time, HeldFiles files) = 0;
};

// A recording that grows on disk as the capture goes.
class RecordingFile final : public Destination {
 public:
  // If the disk is full, one of up to `most_in_memory` bytes moves to memory and goes on there. Beyond that size it
  // takes no more. With 0, a full disk throws like any other failure.
  RecordingFile(OutputFile file, const recording::Capture& capture, std::uint64_t most_in_memory = 0);

  void write(std::string_view chunk) override;
  bool wants_segment_ended(Nanos) const override { return false; }
  void end_segment(Nanos time, HeldFiles files) override;
  // A record that refers to no other.
  void add(const recording::Record& record);

  // Does something with the file that may find the disk full. If so, it moves to memory, and `step` is tried again.
  void despite_full_disk(const std::function<void()>& step);
  // When it stopped taking chunks, if it has.
  std::optional<Nanos> cut_short_at() const { return cut_short_at_; }

  OutputFile& file() { return file_; }
  const HeldFiles& held() const { return held_; }

 private:
  OutputFile file_;
  std::uint64_t most_in_memory_;
  std::uint64_t size_ = 0;
  std::optional<Nanos> cut_short_at_;
  HeldFiles held_;
  std::size_t most_held_;
};

}  // namespace skewless::pipeline
