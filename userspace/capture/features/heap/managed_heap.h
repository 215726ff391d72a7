// What HotSpot and Go's runtime themselves know of their heaps.
#pragma once

#include <map>

#include "capture/features/heap/probe_plan.h"
#include "core/process/process_table.h"

namespace skewless::capture {

// Of one process.
class ManagedHeap {
 public:
  static constexpr std::uint64_t kUsualGoRate = 512 * kKiB;

  // `mapping` is one of the runtime's file.
  ManagedHeap(std::shared_ptr<const ManagedPlan> plan, const process::Process& process,
              const process::Mapping& mapping);

  // The mean bytes between two of Go's own samples; 0 if the program has turned them off.
  std::uint64_t go_rate(Nanos time);
  // All that the runtime has allocated by now, by its own count; 0 if that is not known.
  std::uint64_t total_bytes() const;
  // Of the Java class at this address; empty if it cannot be read.
  const std::string& class_name(Address address, Nanos time);

 private:
  struct JavaOffsets {
    std::uint64_t name = 0;
    std::uint64_t length = 0;
    std::uint64_t body = 0;
  };
  std::string read(Address address, std::size_t bytes) const;
  std::optional<JavaOffsets> find_java_offsets() const;

  std::shared_ptr<const ManagedPlan> plan_;
  const process::Process* process_;
  Address bias_ = 0;
  std::uint64_t go_rate_ = kUsualGoRate;
  std::optional<JavaOffsets> java_;
  std::map<Address, std::string> class_names_;
  Nanos read_at_ = 0;  // a program may change its rate, and a JVM may put a class where it has unloaded another
};

}  // namespace skewless::capture
