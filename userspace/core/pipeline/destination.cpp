#include "core/pipeline/destination.h"

#include "core/base/clock.h"
#include "core/recording/writer.h"

namespace skewless::pipeline {

RecordingFile::RecordingFile(OutputFile file, const recording::Capture& capture, std::uint64_t most_in_memory)
    : file_(std::move(file)),
      most_in_memory_(most_in_memory),
      most_held_(static_cast<std::size_t>(sysconf(_SC_OPEN_MAX)) / 2) {
  write(recording::file_header());
  add(capture);
}

void RecordingFile::despite_full_disk(const std::function<void()>& step) {
  try {
    step();
  } catch (const DiskFull&) {
    if (most_in_memory_ == 0) throw;
    if (size_ > most_in_memory_) {
      cut_short_at_ = cut_short_at_.value_or(now());
      return;
    }
    OutputFile memory = OutputFile::in_memory(file_.path());
    memory.write_copy_of(file_.fd());
    file_.remove();
    file_ = std::move(memory);
    step();
  }
}

void RecordingFile::write(std::string_view chunk) {
  if (!cut_short_at_ && most_in_memory_ != 0 && file_.is_in_memory() && size_ > most_in_memory_) cut_short_at_ = now();
  if (cut_short_at_) return;
  despite_full_disk([&] {
    try {
      file_.write(chunk);
    } catch (const Error&) {
      // Without the part that fitted, the file ends with a whole chunk.
      static_cast<void>(ftruncate(file_.fd(), static_cast<off_t>(size_)) == 0);
      throw;
    }
    size_ += chunk.size();
  });
}

void RecordingFile::end_segment(Nanos, HeldFiles files) {
  // Past the limit, a file is looked for by its path when it is named.
  if (held_.size() + files.size() <= most_held_) held_.merge(files);
}

void RecordingFile::add(const recording::Record& record) {
  recording::Writer writer([this](std::string_view chunk) { write(chunk); });
  writer.add(record);
  writer.flush();
}

}  // namespace skewless::pipeline
