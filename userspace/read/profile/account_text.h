// The account in words, the same wherever it is shown.
#pragma once

#include <string>
#include <vector>

#include "read/profile/profile.h"

namespace skewless::profile {

struct AccountLine {
  std::string topic;
  std::string text;
};

// Samples, losses, complete stacks, symbols, overhead, intervals and gaps. What did not happen gets no line.
std::vector<AccountLine> describe(const Account& account);
// "2 gaps of 90 s in all"
std::string counted_text(const Extremes& lengths, std::string_view what);
// What the filters have left: "to 120 samples, from 2027-01-02 09:50:00 to 09:55:00 UTC".
std::string filtered_text(const Profile& profile);

// What was lost, why, and what to do.
std::string loss_text(recording::LossKind kind, std::uint64_t count);

// A warning, with its remedy.
std::string mismatch_text(const RunTimeMismatch& mismatch);

// What to do about a file's missing symbols.
std::string remedy(const Profile& profile, const MissingSymbols& missing);

// "1.25 ms": three digits and a unit.
std::string duration_text(double nanoseconds);
// "99.9%". Only all is "100%", and only nothing is "0%".
std::string percent_text(std::uint64_t part, std::uint64_t whole);

}  // namespace skewless::profile
