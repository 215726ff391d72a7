#include "other_kernel.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <sys/syscall.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"
#include "library/verifier.h"

namespace skewless::verifiers {
namespace {

decltype(&verifier_bpf) call_verifier = nullptr;
std::filesystem::path kernel_types;
std::map<std::string, std::string, std::less<>> replacements;
std::vector<Verdict> verdicts;
std::vector<std::string> refused_tracepoints;

template <typename Function>
Function* next_definition(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

const std::string& replacement_for(const void* bytes, std::size_t size) {
  const auto found = replacements.find(std::string_view(static_cast<const char*>(bytes), size));
  if (found == replacements.end()) fail("a BPF object is none of those in the build folder. Build again.");
  return found->second;
}

std::string last_lines(std::string_view text, int count) {
  std::size_t start = text.size();
  while (start > 0 && (text[start - 1] != '\n' || count-- > 0)) --start;
  return std::string(text.substr(start));
}

long load_program(bpf_attr attributes) {
  constexpr __u32 kEveryStep = 1, kStatistics = 4;
  static std::array<char, 64 * kMiB> log;
  const auto load = [&](__u32 log_level) {
    log[0] = '\0';
    attributes.log_buf = reinterpret_cast<__u64>(log.data());
    attributes.log_size = log.size();
    attributes.log_level = log_level;
    return call_verifier(BPF_PROG_LOAD, &attributes, sizeof attributes);
  };
  const long result = load(kStatistics);
  Verdict verdict{.program = attributes.prog_name, .accepted = result >= 0};
  if (verdict.accepted) {
    std::sscanf(last_lines(log.data(), 1).c_str(), "processed %u", &verdict.instructions);
  } else {
    load(kEveryStep);
    verdict.log = fmt::format("{}{}\n", last_lines(log.data(), 20), reason(static_cast<int>(-result)));
  }
  verdicts.push_back(std::move(verdict));
  return result;
}

long answer(int command, bpf_attr* given, unsigned size) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  bpf_attr attributes{};
  std::memcpy(&attributes, given, std::min<std::size_t>(size, sizeof attributes));
  // libbpf's probes of the kernel's features have no types. It asks for a log when it tries a rejected program again.
  const bool is_ours = command == BPF_PROG_LOAD && attributes.func_info_cnt != 0 && attributes.log_level == 0;
  const long result = is_ours ? load_program(attributes) : call_verifier(command, given, size);
  if (command == BPF_RAW_TRACEPOINT_OPEN && result < 0)
    refused_tracepoints.emplace_back(reinterpret_cast<const char*>(attributes.raw_tracepoint.name));
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace

void use_kernel(const std::filesystem::path& folder) {
  void* library = dlopen((folder / "verifier.so").c_str(), RTLD_NOW);
  if (library == nullptr) fail("cannot load the verifier: {}", dlerror());
  call_verifier = reinterpret_cast<decltype(call_verifier)>(dlsym(library, "verifier_bpf"));
  kernel_types = folder / "types";
  // The cache has an excerpt of the running kernel's types.
  setenv("SKEWLESS_CACHE", "", 1);
}

void replace_object(std::string original, std::string replacement) {
  replacements[std::move(original)] = std::move(replacement);
}

std::vector<Verdict> take_verdicts() { return std::exchange(verdicts, {}); }

std::vector<std::string> take_refused_tracepoints() { return std::exchange(refused_tracepoints, {}); }

// These take the place of the C library's and of libbpf's own.

extern "C" long syscall(long number, ...) {
  va_list list;
  va_start(list, number);
  std::array<long, 6> arguments{};
  for (long& argument : arguments) argument = va_arg(list, long);
  va_end(list);
  const auto [a, b, c, d, e, f] = arguments;
  if (number == SYS_bpf) return answer(static_cast<int>(a), reinterpret_cast<bpf_attr*>(b), static_cast<unsigned>(c));
  return next_definition<long(long, ...)>(__func__)(number, a, b, c, d, e, f);
}

extern "C" btf* btf__load_vmlinux_btf() { return btf__parse_raw(kernel_types.c_str()); }

extern "C" bpf_object* bpf_object__open_mem(const void* bytes, std::size_t size, const bpf_object_open_opts* options) {
  const std::string& object = replacement_for(bytes, size);
  return next_definition<decltype(bpf_object__open_mem)>(__func__)(object.data(), object.size(), options);
}

extern "C" int bpf_object__open_skeleton(bpf_object_skeleton* skeleton, const bpf_object_open_opts* options) {
  const std::string& object = replacement_for(skeleton->data, skeleton->data_sz);
  skeleton->data = object.data();
  skeleton->data_sz = object.size();
  return next_definition<decltype(bpf_object__open_skeleton)>(__func__)(skeleton, options);
}

}  // namespace skewless::verifiers
