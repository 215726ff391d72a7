#include "capture/features/heap/managed_heap.h"

#include "capture/runtimes/hotspot/tables.h"
#include "core/elf/bytes.h"

namespace skewless::capture {
namespace {

constexpr Nanos kLongestTrust = kSecond;
constexpr std::size_t kLongestClassName = 1024;

}  // namespace

ManagedHeap::ManagedHeap(std::shared_ptr<const ManagedPlan> plan, const process::Process& process,
                         const process::Mapping& mapping)
    : plan_(std::move(plan)), process_(&process) {
  if (const auto file = elf::ElfFile::open(plan_->probes.file->get()))
    for (const GElf_Phdr& segment : file->segments())
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
        bias_ = mapping.start - mapping.offset - (segment.p_vaddr - segment.p_offset);
}

std::string ManagedHeap::read(Address address, std::size_t bytes) const {
  return process_->end == 0 ? process::read_memory(process_->running_tid(), address, bytes) : "";
}

std::uint64_t ManagedHeap::go_rate(Nanos time) {
  if (plan_->go_rate == 0 || time - read_at_ < kLongestTrust) return go_rate_;
  read_at_ = time;
  if (const std::string word = read(bias_ + plan_->go_rate, sizeof go_rate_); word.size() == sizeof go_rate_)
    go_rate_ = static_cast<std::uint64_t>(std::max<std::int64_t>(elf::load<std::int64_t>(word, 0), 0));
  return go_rate_;
}

std::uint64_t ManagedHeap::total_bytes() const {
  return plan_->go_total != 0 ? elf::load<std::uint64_t>(read(bias_ + plan_->go_total, sizeof(std::uint64_t)), 0) : 0;
}

std::optional<ManagedHeap::JavaOffsets> ManagedHeap::find_java_offsets() const {
  const std::optional<elf::ElfFile> file = elf::ElfFile::open(plan_->probes.file->get());
  if (!file) return std::nullopt;
  const runtimes::hotspot::Tables tables =
      runtimes::hotspot::read_tables(runtimes::hotspot::variables_of(*file, bias_),
                                     [this](Address address, std::size_t bytes) { return read(address, bytes); });
  const auto name = tables.find("Klass::_name"), length = tables.find("Symbol::_length"),
             body = tables.find("Symbol::_body");
  if (name == tables.end() || length == tables.end() || body == tables.end()) return std::nullopt;
  return JavaOffsets{name->second, length->second, body->second};
}

const std::string& ManagedHeap::class_name(Address address, Nanos time) {
  // The last samples of a JVM are read when it is gone.
  if (time - read_at_ >= kLongestTrust && !read(address, 1).empty()) {
    read_at_ = time;
    class_names_.clear();
    if (!java_) java_ = find_java_offsets();
  }
  const auto [found, is_new] = class_names_.try_emplace(address);
  if (!is_new || !java_) return found->second;
  const auto symbol = elf::load<Address>(read(address + java_->name, sizeof(Address)), 0);
  const auto length = elf::load<std::uint16_t>(read(symbol + java_->length, sizeof(std::uint16_t)), 0);
  return found->second =
             runtimes::hotspot::type_name(read(symbol + java_->body, std::min<std::size_t>(length, kLongestClassName)));
}

}  // namespace skewless::capture
