// Reading what a runtime has added to its perf map or jitdump since we last looked.
#pragma once

#include "core/jit/formats.h"
#include "core/jit/watcher.h"

namespace skewless::jit {

// How far a file has been read, with the bytes before that place, which tell appending from writing anew.
struct ReadMark {
  FileOffset offset = 0;
  std::string before;
};

// A perf map is known by its pid alone, so it may be that of an earlier process, or of the image before an exec.
class PerfMapFile {
 public:
  // `predecessor` is what the image before this one left of the file.
  PerfMapFile(const JitProcess& process, ReadMark predecessor);

  // Reads one window, and gives the bytes read: 0 when there is nothing more for now. Every entry has a time. end() has
  // been called if the image ended before `now`.
  std::size_t read(Nanos now, const JitVisitor& visit);
  // Gives the part of the file that a later image must pass over.
  ReadMark end(Nanos when, bool by_exec);

 private:
  struct Window {
    ReadMark start;
    std::string bytes;
    bool is_last = false;
    Nanos read_time = 0;
    Nanos written_by = 0;  // at the latest

    ReadMark mark_after(std::size_t used) const;
  };

  bool open_file();
  std::optional<Window> next_window();
  ReadMark mark_at(FileOffset offset) const;

  std::string path_;
  Fd root_;
  bool has_root_;
  std::optional<User> user_;
  Nanos start_;
  Fd file_;
  PerfMapParser parser_;
  ReadMark mark_;
  Nanos seen_modified_ = 0;  // with `seen_size_`, of the file when it was last read to its end
  std::uint64_t seen_size_ = 0;
  Nanos entry_time_;  // when what comes next was last known to be absent
  Nanos latest_time_ = 0;
  std::optional<Window> window_;  // held until it is known to be this image's
  std::optional<Nanos> end_;      // what is written later is another's
};

class JitdumpFile {
 public:
  explicit JitdumpFile(Fd file);

  int fd() const { return file_.get(); }
  // As above. The file's times are `clock_offset` ahead of ours.
  std::size_t read(Nanos now, Nanos clock_offset, const JitVisitor& visit);
  void add_lines(FileOffset line_table, bool from_v8, recording::JitCode& code) const;

 private:
  Fd file_;
  bool from_llvm_ = false;
  JitdumpParser parser_;
  Nanos entry_time_ = 0;  // for a file whose own times are on another clock
};

// Anyone can put a file in /tmp, so only one of the target's user or of root counts.
bool belongs_to_target(int file, const std::optional<User>& user);

}  // namespace skewless::jit
