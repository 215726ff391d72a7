#include "core/jit/code_map.h"

#include <utility>

namespace skewless::jit {
namespace {

std::uint64_t piece_bytes(const GeneratedCode& code) { return 200 + code.label.size(); }

}  // namespace

void JitCodeMap::split(Pieces& pieces, Address address) {
  const auto after = pieces.lower_bound(address);
  if (after == pieces.begin()) return;
  Piece& before = std::prev(after)->second;
  if (before.end <= address) return;
  pieces.emplace_hint(after, address, Piece{std::exchange(before.end, address), before.code});
  bytes_ += piece_bytes(*before.code);
}

void JitCodeMap::put(Pieces& pieces, Address start, const Piece& piece, Pieces* displaced) {
  split(pieces, start);
  split(pieces, piece.end);
  auto at = pieces.lower_bound(start);
  for (; at != pieces.end() && at->first < piece.end; at = pieces.erase(at)) {
    if (displaced != nullptr) put(*displaced, at->first, at->second, nullptr);
    bytes_ -= piece_bytes(*at->second.code);
  }
  pieces.emplace_hint(at, start, piece);
  bytes_ += piece_bytes(*piece.code);
}

void JitCodeMap::add(const std::shared_ptr<GeneratedCode>& code) {
  put(present_, code->start, {code->end, code}, &former_);
}

bool JitCodeMap::has_other(const GeneratedCode& code) const {
  for (auto at = std::make_reverse_iterator(present_.lower_bound(code.end));
       at != present_.rend() && at->second.end > code.start; ++at)
    if (at->second.code->label != code.label) return true;
  return false;
}

std::array<GeneratedCode*, 2> JitCodeMap::at(Address address) const {
  const auto find = [address](const Pieces& pieces) -> GeneratedCode* {
    const auto after = pieces.upper_bound(address);
    if (after == pieces.begin() || std::prev(after)->second.end <= address) return nullptr;
    return std::prev(after)->second.code.get();
  };
  return {find(present_), find(former_)};
}

}  // namespace skewless::jit
