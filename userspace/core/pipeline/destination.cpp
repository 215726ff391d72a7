#include "core/pipeline/destination.h"

#include "core/recording/writer.h"

namespace skewless::pipeline {

RecordingFile::RecordingFile(OutputFile file, const recording::Capture& capture)
    : file_(std::move(file)), most_held_(static_cast<std::size_t>(sysconf(_SC_OPEN_MAX)) / 2) {
  write(recording::file_header());
  add(capture);
}

void RecordingFile::write(std::string_view chunk) {
  try {
    file_.write(chunk);
  } catch (const Error&) {
    // Without the part that fitted, the file ends with a whole chunk.
    static_cast<void>(ftruncate(file_.fd(), static_cast<off_t>(size_)) == 0);
    throw;
  }
  size_ += chunk.size();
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
