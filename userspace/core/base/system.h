// System calls that fill in a structure, as functions that return it.
#pragma once

#include <sys/resource.h>
#include <sys/utsname.h>

#include <csignal>
#include <initializer_list>

namespace skewless {

inline utsname this_machine() {
  utsname machine{};
  uname(&machine);
  return machine;
}

inline sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

inline rlimit limit_of(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit;
}

// As far as needs no privilege.
inline void raise_limit(int resource) {
  const rlim_t most = limit_of(resource).rlim_max;
  const rlimit raised{most, most};
  setrlimit(resource, &raised);
}

}  // namespace skewless
