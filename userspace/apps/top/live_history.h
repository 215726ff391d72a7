// The viewer's side of a live feed: each interval as a profile, and the last minute of them as a recording.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "core/base/id_map.h"
#include "read/profile/profile.h"
#include "read/symbols/symbolize.h"

namespace skewless::session {

// Use it without privilege.
class LiveHistory {
 public:
  LiveHistory(Fd channel, symbols::SymbolizeOptions options);
  LiveHistory(const LiveHistory&) = delete;

  // Readable when there is something to receive().
  int fd() const { return channel_.get(); }
  // Null unless an interval has come. Its symbols are from symbol tables alone, so no function in it is inlined.
  std::unique_ptr<profile::Profile> receive();
  bool has_ended() const { return !channel_; }

  // Writes the intervals that it holds, symbolized in full, to the next free NAME.N.skl. Gives that path and their
  // length.
  std::pair<std::string, Nanos> save(const std::string& path) const;

 private:
  struct Interval {
    Fd recording;
    Nanos start = 0;
    Nanos end = 0;
    std::uint64_t bytes = 0;
  };
  struct ModuleFiles {
    Fd file;
    Fd root;
    Nanos last_used = 0;
  };
  // Appends the names that it knows to the recording, and gives the rest as symbols::find_names() does.
  std::vector<recording::Record> symbolize(int recording_fd);
  std::unique_ptr<profile::Profile> add(Fd recording);
  void forget_old();

  Fd channel_;
  symbols::SymbolizeOptions options_;
  IdMap<std::pair<recording::ModuleId, std::uint64_t>, recording::Name> names_;  // so that none is looked up twice
  std::deque<Interval> intervals_;
  std::uint64_t bytes_ = 0;
  std::map<recording::ModuleId, ModuleFiles> files_;
};

}  // namespace skewless::session
