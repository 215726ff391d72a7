// What skewless otherwise loads on first use. A static executable must load nothing: a library of the host's would
// bring a second C library with it.
#include <capstone/capstone.h>
#include <elfutils/debuginfod.h>

#include <map>
#include <string_view>

#include "apps/share/http.h"

extern "C" {

extern const skewless::share::Http skewless_http;

void* __wrap_dlopen(const char* name, int) {
  static char carried = 0;
  // The last is the HTTP module.
  for (const char* start : {"libcapstone.", "libdebuginfod.", "/proc/"})
    if (name != nullptr && std::string_view(name).starts_with(start)) return &carried;
  return nullptr;
}

const void* __wrap_dlsym(void*, const char* name) {
#define SYMBOL(name) std::pair(#name, reinterpret_cast<const void*>(&(name)))
  static const std::map<std::string_view, const void*> symbols{SYMBOL(skewless_http),
                                                               SYMBOL(cs_open),
                                                               SYMBOL(cs_close),
                                                               SYMBOL(cs_option),
                                                               SYMBOL(cs_disasm),
                                                               SYMBOL(cs_malloc),
                                                               SYMBOL(cs_disasm_iter),
                                                               SYMBOL(cs_free),
                                                               SYMBOL(cs_regs_access),
                                                               SYMBOL(cs_insn_group),
                                                               SYMBOL(debuginfod_begin),
                                                               SYMBOL(debuginfod_set_progressfn),
                                                               SYMBOL(debuginfod_set_verbose_fd),
                                                               SYMBOL(debuginfod_find_debuginfo)};
  const auto found = symbols.find(name);
  return found != symbols.end() ? found->second : nullptr;
}

}  // extern "C"
