#include "read/analysis/call_sites.h"

#include <algorithm>
#include <array>

#include "core/base/strings.h"

namespace skewless::analysis {
namespace {

bool is_kernel_entry(std::string_view name) {
  return starts_with_any(
      name, {"entry_", "do_syscall", "x64_sys_call", "asm_", "el0", "do_el0", "invoke_syscall", "ret_from_fork",
             "kthread", "irqentry_", "exit_to_user_mode", "syscall_exit_", "arch_do_signal", "get_signal"});
}

bool is_libc(const profile::Function& function) {
  // In a static program, only their names tell.
  constexpr std::array<std::string_view, 33> kWrappers{
      "syscall",     "read",     "write",     "pread",    "pwrite",  "pread64",   "pwrite64",
      "recv",        "recvfrom", "recvmsg",   "send",     "sendto",  "sendmsg",   "accept",
      "accept4",     "connect",  "poll",      "ppoll",    "select",  "pselect",   "epoll_wait",
      "epoll_pwait", "fsync",    "fdatasync", "sleep",    "usleep",  "nanosleep", "clock_nanosleep",
      "wait4",       "waitpid",  "flock",     "sem_wait", "sem_post"};
  return starts_with_any(function.library, {"libc.so", "libc-2", "libc.musl", "libpthread", "librt.so", "libm.so",
                                            "ld-linux", "ld-musl", "[vdso]"}) ||
         starts_with_any(function.name, {"pthread_", "__pthread", "___pthread", "__lll_", "__futex", "__libc_", "__GI_",
                                         "__new_sem", "__syscall_cancel", "__internal_syscall", "_IO_"}) ||
         std::ranges::count(kWrappers, function.name) != 0;
}

bool is_runtime_library(std::string_view library) {
  const std::string_view program = library.substr(0, library.find_first_of("0123456789"));
  return std::ranges::count(Texts{"python", "ruby", "php", "php-fpm", "node", "java", "[java]", "dotnet"}, program) !=
             0 ||
         starts_with_any(library, {"libstdc++", "libc++", "libgcc_s", "libgomp", "libomp", "libpython", "libruby",
                                   "libphp", "libnode", "libuv.", "libjvm", "libjava", "libjli", "libnio", "libnet.so",
                                   "libcoreclr", "libSystem."}) ||
         contains(library, ".cpython-3");
}

bool is_runtime_function(std::string_view name) {
  return starts_with_any(name,
                         {"std::",     "<std::",      "core::",   "<core::",  "alloc::", "<alloc::",  "__gnu_cxx::",
                          "__gthread", "parking_lot", "runtime.", "runtime/", "sync.",   "syscall.",  "internal/",
                          "os.",       "time.",       "net.",     "java.",    "jdk.",    "sun.",      "System.",
                          "tokio::",   "<tokio::",    "mio::",    "rayon",    "<rayon",  "crossbeam", "tbb::"}) ||
         starts_with_any(name, {"net/", "os/", "io.", "bufio.", "context.", "crypto/", "database/sql."});
}

}  // namespace

bool passes_through(const profile::Profile& profile, profile::StackId stack, std::string_view part) {
  for (; stack != 0; stack = profile.stacks[stack].caller)
    for (const profile::SourceLine& line : profile.top_lines(stack))
      if (contains(profile.functions[line.function].name, part)) return true;
  return false;
}

bool is_in_package(std::string_view file) {
  return contains_any(file, {"site-packages/", "dist-packages/", "/gems/", "node_modules/", "/share/nodejs/"});
}

std::string_view runtime_folder_of(std::string_view file) {
  if (is_in_package(file)) return {};
  for (const std::string_view start : {"/usr/include/", "/rustc/", "node:", "<frozen ", "<internal:", "<cfunc"})
    if (file.starts_with(start)) return start;
  for (const std::string_view part : {"/include/c++/", "/lib/python3", "/lib/ruby/"})
    if (contains(file, part)) return part;
  return {};
}

CallSites::Layer CallSites::layer_of(profile::FunctionId id) {
  std::optional<Layer>& layer = layers_[id];
  if (layer) return *layer;
  const profile::Function& function = profile_.functions[id];
  if (function.is_label()) return layer.emplace(Layer::label);
  if (function.kind == profile::CodeKind::kernel)
    return layer.emplace(is_kernel_entry(function.name) ? Layer::kernel_entry : Layer::kernel);
  if (!function.is_script() && is_libc(function)) return layer.emplace(Layer::libc);
  const bool runtime = (!function.is_script() && is_runtime_library(function.library)) ||
                       !runtime_folder_of(profile_.files[function.file]).empty() ||
                       is_runtime_function(bare_name(function.name));
  // Go's library has handlers, such as a reverse proxy, that serve a request without any of the user's code.
  if (runtime && function.name.ends_with(".ServeHTTP")) return layer.emplace(Layer::handler);
  return layer.emplace(runtime ? Layer::runtime : Layer::own);
}

std::vector<profile::SourceLine> CallSites::application_lines(profile::StackId stack) {
  std::vector<profile::SourceLine> lines;
  for (; stack != 0; stack = profile_.stacks[stack].caller) {
    const std::vector<profile::SourceLine>& inlined = profile_.top_lines(stack);
    for (auto line = inlined.rbegin(); line != inlined.rend(); ++line) {
      const profile::Function& function = profile_.functions[line->function];
      const Layer layer = layer_of(line->function);
      if (layer == Layer::runtime && function.is_script() && !lines.empty()) return lines;
      if (layer == Layer::own && !is_in_package(profile_.files[function.file])) lines.push_back(*line);
    }
  }
  return lines;
}

CallSites::Site CallSites::of(profile::StackId stack, std::size_t most_callers) {
  std::vector<profile::SourceLine> lines;  // innermost first
  std::size_t best = 0;
  Site site;
  for (; stack != 0 && site.callers.size() < most_callers; stack = profile_.stacks[stack].caller) {
    const std::vector<profile::SourceLine>& inlined = profile_.top_lines(stack);
    for (auto line = inlined.rbegin(); line != inlined.rend() && site.callers.size() < most_callers; ++line) {
      const Layer layer = layer_of(line->function);
      lines.push_back(*line);
      const Layer so_far = layer_of(lines[best].function);
      if (layer > so_far || (layer == Layer::kernel && so_far == Layer::kernel))
        best = lines.size() - 1;
      else if (layer == Layer::own && best != lines.size() - 1)
        site.callers.push_back(line->function);
    }
  }
  site.place = lines[best];
  site.is_user_code = layer_of(site.place.function) >= Layer::handler;
  for (std::size_t i = best; i-- > 0 && layer_of(lines[i].function) > Layer::kernel;)
    site.callees.push_back(lines[i].function);
  return site;
}

}  // namespace skewless::analysis
