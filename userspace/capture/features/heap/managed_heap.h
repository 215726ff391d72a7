// What the samples of HotSpot's and Go's heaps stand for, and of which class they are.
#pragma once

#include <map>
#include <set>

#include "abi/heap_probes.h"
#include "capture/features/heap/probe_plan.h"
#include "core/pipeline/pipeline.h"

namespace skewless::capture {

// The numbers by which a recording knows classes. Those of one name are one, whichever process or loader has them.
class ClassNumbers {
 public:
  explicit ClassNumbers(pipeline::Recorder& recorder) : recorder_(recorder) {}

  // 0 if there are too many.
  std::uint32_t number_of(const std::string& name);
  void begin_segment() { written_.clear(); }

 private:
  pipeline::Recorder& recorder_;
  std::map<std::string, std::uint32_t> numbers_;
  std::set<std::uint32_t> written_;
};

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
  // Fills in the block and the bytes. `interval` is the one by which the kernel has picked it.
  void describe(const skl_allocation& allocation, std::uint64_t interval, ClassNumbers& classes,
                recording::Sample& sample);

 private:
  struct JavaOffsets {
    std::uint64_t name = 0;
    std::uint64_t length = 0;
    std::uint64_t body = 0;
  };
  std::string read(Address address, std::size_t bytes) const;
  const std::string& class_name(Address address, Nanos time);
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
