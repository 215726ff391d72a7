#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/clock.h"

namespace skewless::symbols {
namespace {

bool servers_are_set() {
  const char* urls = std::getenv("DEBUGINFOD_URLS");
  return urls != nullptr && *urls != '\0';
}

bool& given_up() {
  static bool own = false;
  static void* const shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return shared != MAP_FAILED ? *static_cast<bool*>(shared) : own;
}

// Loaded only when it is used: it brings in curl and some thirty libraries, which would slow every start.
template <typename Function>
Function* from_libdebuginfod(const char* name) {
  static void* const library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

struct Download {
  std::string_view label;
  const SymbolizeOptions& options;
  Nanos last_shown = 0;
};
Download* current_download = nullptr;

int show_download(debuginfod_client*, long done, long total) {
  Download& download = *current_download;
  if (now() - download.last_shown < 100 * kMillisecond) return 0;
  download.last_shown = now();
  const auto megabytes = [](long bytes) { return static_cast<double>(bytes) / 1e6; };
  download.options.progress(fmt::format("downloading debug information for {}: {:.1f}{} MB", download.label,
                                        megabytes(done), total > 0 ? fmt::format(" of {:.1f}", megabytes(total)) : ""));
  return 0;
}

debuginfod_client* connect_client() {
  auto* const begin = from_libdebuginfod<decltype(debuginfod_begin)>("debuginfod_begin");
  if (begin == nullptr) return nullptr;
  // The library's own defaults wait three times 90 seconds for each file.
  setenv("DEBUGINFOD_TIMEOUT", "10", 0);
  setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
  setenv("DEBUGINFOD_MAXTIME", "600", 0);
  // The cache belongs in the user's home, and sudo has put root's there.
  if (const auto& user = invoking_user(); user && !user->home.empty()) setenv("HOME", user->home.c_str(), 1);
  debuginfod_client* client = begin();
  if (client != nullptr)
    from_libdebuginfod<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn")(client, show_download);
  return client;
}

}  // namespace

void prepare_debuginfod() {
  if (servers_are_set()) given_up();
}

Fd fetch_debug_file(const std::string& build_id, std::string_view label, const SymbolizeOptions& options) {
  if (build_id.empty() || !servers_are_set() || given_up()) return {};
  static debuginfod_client* const client = connect_client();
  if (client == nullptr) {
    given_up() = true;
    options.warn("DEBUGINFOD_URLS is set, but libdebuginfod cannot be loaded. Install libdebuginfod1.");
    return {};
  }
  Download download{label, options};
  current_download = &download;
  const int result = from_libdebuginfod<decltype(debuginfod_find_debuginfo)>("debuginfod_find_debuginfo")(
      client, reinterpret_cast<const unsigned char*>(build_id.data()), static_cast<int>(build_id.size()), nullptr);
  current_download = nullptr;
  if (result >= 0) return Fd(result);
  if (result != -ENOENT && result != -EFBIG) {
    given_up() = true;
    options.warn(fmt::format(
        "debuginfod failed for {}: {}. No more files are fetched; check DEBUGINFOD_URLS or raise DEBUGINFOD_TIMEOUT, "
        "then export again.",
        label, result == -ETIME ? "it timed out" : reason(-result)));
  }
  return {};
}

}  // namespace skewless::symbols
