// Collects markers from the programs being profiled: those of skewless/marker.h, and Firefox's marker files.
// One thread uses it. Until a target has markers it holds one socket at most.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/features/markers/raw_marker.h"
#include "core/base/command.h"
#include "core/base/user.h"

namespace skewless::markers {

class Collector {
 public:
  Collector();  // recording
  ~Collector();

  // Call it before the command is forked.
  void prepare_launch(Environment& environment, const std::optional<User>& user);

  // Such a mapping holds no code. Pass each executable one of a target to mapped(), as it appears, on attaching and
  // after a pause. Repeats do no harm. `tid` made the mapping, or is the thread whose /proc/TID/maps shows it.
  static bool is_marker_mapping(std::string_view path);
  void mapped(Pid pid, Pid tid, std::string_view path, Address start, Address end);
  void process_ended(Pid pid);  // also at exec

  // False before a pause and at the end; then drain, and again while busy(), for what was marked until now.
  void set_recording(bool recording);

  // Delivers a bounded number of markers, and gives how many were lost since the last call. A marker may come after
  // its process has ended: its time tells which process of that pid it belongs to.
  std::uint64_t drain(const Deliver& deliver);
  bool busy() const;  // drain again soon

  // Sentences about markers that could not be reached. Each comes once.
  std::vector<std::string> take_notices();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skewless::markers
