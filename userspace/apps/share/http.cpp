#include "apps/share/http.h"

#include <dlfcn.h>

#include "core/base/files.h"

extern "C" const char skewless_http_start[], skewless_http_end[];

namespace skewless::share {

const Http& http() {
  static const Http& loaded = []() -> const Http& {
    // It stays open: the dynamic linker would take the next library of that path for this one.
    const int file = check(memfd_create("skewless-http", MFD_CLOEXEC), "load the HTTP library");
    check(write_all(file, {skewless_http_start, skewless_http_end}) ? 0 : -1, "load the HTTP library");
    void* module = dlopen(path_of_fd(file).c_str(), RTLD_NOW);
    const void* functions = module != nullptr ? dlsym(module, "skewless_http") : nullptr;
    if (functions == nullptr) fail("cannot load the HTTP library: {}. Install cpp-httplib and uriparser.", dlerror());
    return *static_cast<const Http*>(functions);
  }();
  return loaded;
}

}  // namespace skewless::share
