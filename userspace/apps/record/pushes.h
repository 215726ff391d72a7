// Sending recordings to a server, one at a time and in a child, so that no server can hold up a capture.
#pragma once

#include <deque>

#include "apps/record/outputs.h"

namespace skewless::session {

class Pushes {
 public:
  // It holds the recording open, so the file itself may be removed.
  struct Job {
    Fd recording;
    Nanos skipped = 0;  // its start, which the job before covers
    Nanos start_unix = 0;
    Nanos end_unix = 0;
  };

  Pushes(const Request& request, Observer& observer);

  // Call it in the order of the recordings. No two jobs cover the same time. Without --push, the job is empty and add()
  // passes over it.
  Job prepare(int recording_fd, profile::TimeSpan span);
  // Once the recording is symbolized.
  void add(Job job);
  // Reaps a push and starts the next. With `give_up_on_failure`, none follows one that has failed.
  void advance(bool give_up_on_failure);
  void abandon();

  bool busy() const { return child_ != 0 || !waiting_.empty(); }
  bool any_failed() const { return failed_; }

 private:
  void send(const Job& job) const;
  void send_to_pyroscope(const Job& job, const profile::Profile& profile) const;
  void send_otlp(const profile::Profile& profile) const;
  void drop_waiting(std::size_t count, std::string_view cause);

  const Request& request_;
  Observer& observer_;
  std::string default_service_name_;
  std::deque<Job> waiting_;
  Pid child_ = 0;
  Nanos covered_until_ = 0;
  Nanos covered_until_unix_ = 0;
  bool failed_ = false;
};

}  // namespace skewless::session
