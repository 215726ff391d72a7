// The socket at which new processes leave their marker memory, so that it outlives them.
#pragma once

#include <skewless/detail/marker_layout.h>

#include <functional>
#include <vector>

#include "core/base/fd.h"
#include "core/base/units.h"

namespace skewless::markers {

class Inbox {
 public:
  Inbox();  // closed

  const skewless_marker_address& address() const { return address_; }
  bool is_ours(const skewless_marker_address& other) const;
  static bool is_open(const skewless_marker_address& other);  // whether that profiler is recording

  void open();
  void close();
  // Calls `take` with each descriptor that a target has left, and with the kernel's word on who that was.
  void receive(const std::function<void(Pid, int fd)>& take);

 private:
  bool read_message(int connection, const std::function<void(Pid, int fd)>& take) const;

  skewless_marker_address address_{};
  Fd listener_;
  std::vector<Fd> silent_;  // connected, with nothing sent yet; oldest first
};

}  // namespace skewless::markers
