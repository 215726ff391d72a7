#include "capture/collect/stack_joiner.h"

#include <boost/container_hash/hash.hpp>

namespace skewless::collect {
namespace {

constexpr std::size_t kFewestCallsInOverlap = 3;
constexpr std::size_t kMostCalls = 200'000;
// A return address and six registers.
constexpr std::size_t kSavedBytes = 7 * sizeof(Address);

std::uint64_t fingerprint(const skl_frame& frame, const unwind::StackRange& copy) {
  const std::string_view below = copy.bytes.substr(0, frame.sp - copy.start);
  std::size_t hash = std::hash<std::string_view>{}(below.substr(below.size() - std::min(below.size(), kSavedBytes)));
  for (const __u64 value : {frame.pc, frame.sp}) boost::hash_combine(hash, value);
  return hash | 1;
}

}  // namespace

void StackJoiner::add(Calls& calls, const Walked& walked, std::uint64_t caller, std::uint64_t path) {
  for (std::size_t i = walked.frames.size(); i-- > 1;) {
    const skl_frame& frame = walked.frames[i];
    const Address pc = frame.interrupted != 0 ? frame.pc : frame.pc - 1;
    boost::hash_combine(path, pc);
    const std::uint64_t own = fingerprint(frame, walked.copy);
    const auto [call, is_new] = calls.try_emplace(own, Call{pc, caller, path});
    if (call->second.path != path) call.value().is_ambiguous = true;
    calls_ += is_new ? 1 : 0;
    caller = own;
  }
  if (calls_ < kMostCalls) return;
  threads_.clear();
  calls_ = 0;
}

void StackJoiner::remember(const Walked& complete) { add(threads_[complete.thread], complete, 0, 0); }

bool StackJoiner::join(const Walked& cut, std::vector<Address>& stack) {
  const auto known = threads_.find(cut.thread);
  if (known == threads_.end() || cut.frames.size() <= kFewestCallsInOverlap) return false;
  Calls& calls = known->second;
  const auto find = [&](std::size_t from_top) -> const Call* {
    const auto call = calls.find(fingerprint(cut.frames[cut.frames.size() - 1 - from_top], cut.copy));
    return call != calls.end() && !call->second.is_ambiguous ? &call->second : nullptr;
  };
  const Call* outermost = find(0);
  if (outermost == nullptr) return false;
  for (std::size_t i = 1, path = outermost->path; i < kFewestCallsInOverlap; ++i) {
    const Call* call = find(i);
    if (call == nullptr) return false;
    boost::hash_combine(path, call->pc);
    if (call->path != path) return false;
  }

  // A call that was met again on another path still names the caller of its first one.
  const std::size_t walked = stack.size();
  for (std::uint64_t caller = outermost->caller; caller != 0;) {
    const Call& call = calls.at(caller);
    if (call.is_ambiguous) {
      stack.resize(walked);
      return false;
    }
    stack.push_back(call.pc);
    caller = call.caller;
  }
  add(calls, cut, outermost->caller, outermost->caller == 0 ? 0 : calls.at(outermost->caller).path);
  return true;
}

void StackJoiner::forget(std::uint32_t thread) {
  const auto calls = threads_.extract(thread);
  if (!calls.empty()) calls_ -= calls.mapped().size();
}

}  // namespace skewless::collect
