#include "read/symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <sstream>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/text.h"

namespace skewless::symbols {
namespace {

bool given_up = false;  // on the servers
bool told_of_server_error = false;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Where the library keeps its files, by the rules of its manual.
std::string cache_folder() {
  if (std::string chosen = variable("DEBUGINFOD_CACHE_PATH"); !chosen.empty()) return chosen;
  const std::string home = variable("HOME");
  if (std::string old = home + "/.debuginfod_client_cache"; access(old.c_str(), F_OK) == 0) return old;
  const std::string caches = variable("XDG_CACHE_HOME");
  return (caches.empty() ? home + "/.cache" : caches) + "/debuginfod_client";
}

// An empty file there stands for "no server has it".
std::string cached_path(const std::string& build_id) { return cache_folder() + "/" + to_hex(build_id) + "/debuginfo"; }

Fd open_cached(const std::string& build_id) {
  Fd file = open_regular(cached_path(build_id));
  return file && file_size(file.get()) > 0 ? std::move(file) : Fd();
}

// The library takes every HTTP error, and most of curl's, for "not found". Only its log tells them apart: each
// "server response" is followed by "url N" and curl's words.
std::string server_error_in(const std::string& log) {
  std::istringstream lines(log);
  bool after_response = false;
  for (std::string line; std::getline(lines, line);) {
    if (!std::exchange(after_response, line.starts_with("server response")) || !line.starts_with("url ")) continue;
    if (!contains_any(line, {"error: 404", "open file"})) return line.substr(line.find(' ', 4) + 1);
  }
  return {};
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
  debuginfod_client* client = begin();
  if (client != nullptr)
    from_libdebuginfod<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn")(client, show_download);
  return client;
}

struct Answer {
  int file_or_error = 0;
  std::string log;
};

Answer ask_servers(debuginfod_client* client, const std::string& build_id, Download download) {
  const Fd log(memfd_create("debuginfod", MFD_CLOEXEC));
  from_libdebuginfod<decltype(debuginfod_set_verbose_fd)>("debuginfod_set_verbose_fd")(client, log.get());
  current_download = &download;
  const int result = from_libdebuginfod<decltype(debuginfod_find_debuginfo)>("debuginfod_find_debuginfo")(
      client, reinterpret_cast<const unsigned char*>(build_id.data()), static_cast<int>(build_id.size()), nullptr);
  current_download = nullptr;
  Answer answer{result, read_at(log.get(), 0, 64 * kKiB)};
  if (std::getenv("DEBUGINFOD_VERBOSE") != nullptr) static_cast<void>(write_all(STDERR_FILENO, answer.log));
  return answer;
}

}  // namespace

bool has_debuginfod_servers() { return !variable("DEBUGINFOD_URLS").empty(); }

Fd fetch_debug_file(const std::string& build_id, std::string_view label, const SymbolizeOptions& options) {
  // The cache belongs in the user's home, and sudo has put root's there.
  if (const auto& user = invoking_user(); user && !user->home.empty()) setenv("HOME", user->home.c_str(), 1);
  if (given_up) return open_cached(build_id);
  static debuginfod_client* const client = connect_client();
  if (client == nullptr) {
    given_up = true;
    options.warn(
        "DEBUGINFOD_URLS is set, but this machine has no client for it, so only cached files are used. Install "
        "libdebuginfod1, or debuginfod-find for the portable executable.");
    return open_cached(build_id);
  }
  const auto [result, log] = ask_servers(client, build_id, {label, options});
  if (result >= 0) return Fd(result);
  if (result == -EFBIG) return {};
  const std::string error = server_error_in(log);
  if (result == -ENOENT) {
    if (error.empty()) return {};
    // Left there, the library's note of a miss would keep the next try from asking.
    if (!open_cached(build_id)) unlink(cached_path(build_id).c_str());
    if (!std::exchange(told_of_server_error, true))
      options.warn(
          fmt::format("debuginfod failed for {}: {}. Check DEBUGINFOD_URLS, then export again.", label, error));
    return {};
  }
  given_up = true;
  const bool asked = contains(log, "init server");
  options.warn(
      fmt::format("debuginfod failed for {}: {}. Only cached files are used from here on; {}, then export again.",
                  label, result == -ETIME ? "it timed out" : (error.empty() ? reason(-result) : error),
                  asked ? "check DEBUGINFOD_URLS or raise DEBUGINFOD_TIMEOUT"
                        : fmt::format("make {} writable or set DEBUGINFOD_CACHE_PATH", cache_folder())));
  return open_cached(build_id);
}

}  // namespace skewless::symbols
