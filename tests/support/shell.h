// Running programs from tests.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <string_view>

#include "core/base/units.h"

namespace skewless::test {

// Paths: the executable under test, a built workload, a file of the repository.
std::string skewless_path();
std::string workload(const std::string& name);
std::string source_path(const std::string& relative);

// A folder that anyone may write to, removed at the end of the test.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();
  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

inline bool holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

std::string slurp(const std::string& path);
void spit(const std::string& path, std::string_view bytes);

struct Outcome {
  int status = 0;  // as a shell gives it
  std::string out;
  std::string err;
};

// A bash command line that runs beside the test in a process group of its own, which is killed at the end. `skewless`
// and the workloads are on its PATH. Begin the line with `exec` if pid() is to be the program's.
class Background {
 public:
  explicit Background(const std::string& line, const std::string& directory = ".");
  Background(const Background&) = delete;
  ~Background();

  Pid pid() const { return pid_; }
  void signal(int number) const;
  std::string out() const;  // so far
  std::string err() const;
  // Throws if the line has not ended within the limit, which fails the test.
  Outcome wait(Nanos limit = 300 * kSecond);

 private:
  std::string line_;
  TempDir streams_;
  Pid pid_ = 0;
  bool reaped_ = false;
};

// Runs such a line to its end.
Outcome run(const std::string& line, const std::string& directory = ".");
// Likewise, but fails the test unless it succeeds, and gives its stdout.
std::string must(const std::string& line, const std::string& directory = ".");

// A prefix for a command line: nobody runs it, with copies of skewless and the workloads on its PATH.
std::string as_ordinary_user();

// `unshare`, with a user namespace of its own unless we are root.
std::string unshare_command();

// Runs tools/need with these arguments, and gives the folder that it prints, if any. If this machine has no way to
// install them, the test is left out.
std::string need(const std::string& arguments);

// A test that throws an exception whose text begins so is left out: its executable exits with kExitLeftOut, unless
// something else has failed. CTest lists such tests, and in CI it fails them.
inline constexpr std::string_view kLeftOut = "left out: ";
inline constexpr int kExitLeftOut = 77;

// Fails the test if the condition does not come true within a generous time.
void wait_until(const std::function<bool()>& condition);

}  // namespace skewless::test
