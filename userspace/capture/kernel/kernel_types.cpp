#include "capture/kernel/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include <memory>
#include <unordered_map>

#include "core/base/cache.h"
#include "core/base/files.h"

namespace skewless::kernel {
namespace {

using Btf = std::unique_ptr<btf, void (*)(btf*)>;

// Copies types with all that they hold by value. What they point to is left out.
class TypeCopier {
 public:
  explicit TypeCopier(const btf* from) : from_(from) {}

  __u32 copy(__u32 id) {
    if (const auto known = copies_.find(id); known != copies_.end()) return known->second;
    const btf_type* original = btf__type_by_id(from_, id);
    const auto copy_id = static_cast<__u32>(check(btf__add_type(to_.get(), from_, original), "copy a kernel type"));
    copies_[id] = copy_id;
    // Adding a type moves the others, so each reference is made before its place is looked up.
    const auto refer = [&](__u32 target, auto place) {
      const __u32 copied = copy(target);
      place(const_cast<btf_type*>(btf__type_by_id(to_.get(), copy_id))) = copied;
    };
    if (btf_is_composite(original)) {
      for (int i = 0; i < btf_vlen(original); ++i)
        refer(btf_members(original)[i].type, [i](btf_type* type) -> __u32& { return btf_members(type)[i].type; });
    } else if (btf_is_array(original)) {
      refer(btf_array(original)->type, [](btf_type* type) -> __u32& { return btf_array(type)->type; });
      refer(btf_array(original)->index_type, [](btf_type* type) -> __u32& { return btf_array(type)->index_type; });
    } else if (btf_is_ptr(original) || btf_is_mod(original) || btf_is_typedef(original)) {
      refer(btf_is_ptr(original) ? 0 : original->type, [](btf_type* type) -> __u32& { return type->type; });
    }
    return copy_id;
  }

  std::string bytes() const {
    __u32 size = 0;
    const void* data = btf__raw_data(to_.get(), &size);
    return {static_cast<const char*>(data), size};
  }

 private:
  const btf* from_;
  Btf to_{btf__new_empty(), btf__free};
  std::unordered_map<__u32, __u32> copies_{{0, 0}};
};

std::string make_excerpt(std::string_view object_bytes) {
  const std::unique_ptr<bpf_object, void (*)(bpf_object*)> object(
      bpf_object__open_mem(object_bytes.data(), object_bytes.size(), nullptr), bpf_object__close);
  if (!object) check(-1, "open the BPF programs");
  const btf* wanted = bpf_object__btf(object.get());
  const Btf kernel(btf__load_vmlinux_btf(), btf__free);
  if (!kernel) fail("cannot read the kernel's BTF: {}. Run 'skewless doctor' for the cause.", reason(errno));
  // With "long", libbpf can tell the size of a pointer.
  std::unordered_map<std::string_view, int> kinds{{"long unsigned int", BTF_KIND_INT}};
  for (__u32 id = 1; id < btf__type_cnt(wanted); ++id) {
    const btf_type* type = btf__type_by_id(wanted, id);
    const std::string_view name = btf__name_by_offset(wanted, type->name_off);
    // A suffix after three underscores tells our variants of one type apart.
    if (!name.empty() && (btf_is_composite(type) || btf_is_enum(type)))
      kinds.emplace(name.substr(0, name.find("___")), btf_kind(type));
  }
  TypeCopier copier(kernel.get());
  for (__u32 id = 1; id < btf__type_cnt(kernel.get()); ++id) {
    const btf_type* type = btf__type_by_id(kernel.get(), id);
    if (!btf_is_composite(type) && !btf_is_enum(type) && !btf_is_int(type)) continue;
    const auto found = kinds.find(btf__name_by_offset(kernel.get(), type->name_off));
    if (found != kinds.end() && found->second == btf_kind(type)) copier.copy(id);
  }
  return copier.bytes();
}

}  // namespace

Fd excerpt_of_kernel_types(std::string_view name, std::string_view object) {
  const Cache cache;
  const std::string boot = read_line("/proc/sys/kernel/random/boot_id").value_or("");
  const std::string key = fmt::format("{}-{}", name, boot);
  std::optional<std::string> bytes = boot.empty() ? std::nullopt : cache.find(key);
  if (!bytes) cache.store(key, bytes.emplace(make_excerpt(object)));
  Fd file(check(memfd_create("kernel types", MFD_CLOEXEC), "create a file in memory"));
  if (!write_all(file.get(), *bytes)) check(-1, "write a file in memory");
  return file;
}

}  // namespace skewless::kernel
