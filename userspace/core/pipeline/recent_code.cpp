#include "core/pipeline/recent_code.h"

namespace skewless::pipeline {
namespace {

constexpr std::size_t kCodePageBytes = 4 * kKiB;
constexpr std::size_t kMostCodePages = 2048;

}  // namespace

std::string_view RecentCode::page_at(const process::Host& host, const process::Process& process, Nanos time,
                                     Address start) {
  if (pages_.size() > kMostCodePages) pages_.clear();
  Page& page = pages_[{process.id, start}];
  if (page.read_time > time || process.end != 0) return page.bytes;
  page.read_time = host.now();
  if (std::string bytes = host.memory(process.running_tid(), start, kCodePageBytes); bytes.size() == kCodePageBytes)
    page.bytes = std::move(bytes);
  return page.bytes;
}

bool RecentCode::read(const process::Host& host, const process::Process& process, Nanos time, Address address,
                      std::span<char> to) {
  while (!to.empty()) {
    const std::size_t offset = address % kCodePageBytes;
    const std::string_view page = page_at(host, process, time, address - offset);
    if (page.empty()) return false;
    const std::size_t copied = page.copy(to.data(), to.size(), offset);
    address += copied;
    to = to.subspan(copied);
  }
  return true;
}

}  // namespace skewless::pipeline
