// The accounts of several recordings as one, on Unix time.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "read/profile/account.h"

namespace skewless::profile {

class AccountMerger {
 public:
  // A frequency of 0 stands for the first part's.
  AccountMerger(std::uint32_t frequency, Account& sum);

  void add(const Account& part, const std::string& name);
  void finish();

 private:
  void begin(const Account& part);
  void add_capture(const recording::Capture& part);
  void add_counts(const Account& part);
  void add_holes(const Account& part);
  void add_overhead(const Account& part);

  std::uint32_t frequency_;
  Account& sum_;
  std::size_t parts_ = 0;
  std::set<std::string> targets_;
  std::set<std::uint32_t> frequencies_;
  std::uint64_t notices_left_out_ = 0;
  std::uint64_t warnings_left_out_ = 0;
  // What the means so far are of.
  double clock_samples_ = 0;
  double clock_seconds_ = 0;
  std::map<std::tuple<Pid, Pid, std::string>, ThreadAccount> threads_;
};

}  // namespace skewless::profile
