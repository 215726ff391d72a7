#include "read/symbols/file_opener.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>

#include "core/base/files.h"
#include "core/base/strings.h"
#include "core/base/target_files.h"
#include "read/symbols/debuginfod.h"

namespace skewless::symbols {
namespace {

constexpr int kMostFilesTriedInDirectory = 2000;
constexpr std::size_t kLongestBuildId = 64;

// Each request is a label, a null and a build id.
void serve_downloads(const Channel& channel, const SymbolizeOptions& options) {
  drop_privileges();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  while (const std::optional<Message> request = channel.receive()) {
    const std::string_view label = request->bytes.c_str();
    const Fd file = fetch_debug_file(request->bytes.substr(label.size() + 1), label, channel.relaying(options));
    channel.send(Message::Kind::file, "", file.get());
  }
}

Fd open_within(std::span<const std::string> directories, const std::string& path) {
  const auto holds_it = [&](const std::string& directory) {
    std::string_view rest = path;
    return take_prefix(rest, {(std::filesystem::path(directory) / "").string()}) &&
           !contains(fmt::format("/{}", rest), "/../");
  };
  if (std::ranges::none_of(directories, holds_it)) return {};
  const ActAs as_user(invoking_user());
  return open_regular(path);
}

}  // namespace

Fd FileOpener::open(const SymbolizeJob& job, Place place, const std::string& name) {
  switch (place) {
    case Place::held: return job.held.file >= 0 ? Fd(fcntl(job.held.file, F_DUPFD_CLOEXEC, 0)) : Fd();
    case Place::target: return open_as_target(name, job.held.root, job.held.user);
    case Place::host: return open_as_target(name, -1, job.held.user);
    case Place::symbol_directory: return open_within(options_.symbol_directories, name);
    case Place::source_directory: return open_within(options_.source_directories, name);
    case Place::symbol_list: return list_symbol_directories();
    case Place::server: return download(job, name);
  }
  return {};
}

Fd FileOpener::list_symbol_directories() const {
  const ActAs as_user(invoking_user());
  std::string paths;
  for (const std::string& directory : options_.symbol_directories) {
    std::error_code error;
    std::filesystem::recursive_directory_iterator entry(
        directory, std::filesystem::directory_options::skip_permission_denied, error);
    for (int tried = 0; !error && entry != end(entry) && tried < kMostFilesTriedInDirectory;
         entry.increment(error), ++tried)
      paths.append(entry->path()).push_back('\0');
  }
  Fd list(memfd_create("symbol files", MFD_CLOEXEC));
  return write_all(list.get(), paths) ? std::move(list) : Fd();
}

Fd FileOpener::download(const SymbolizeJob& job, const std::string& build_id) {
  if (build_id.empty() || build_id.size() > kLongestBuildId || !has_debuginfod_servers()) return {};
  // One child serves all files, so that it keeps its connections. If it dies, it is not replaced.
  if (!downloader_)
    downloader_.emplace(
        options_, [&](const Channel& channel) { serve_downloads(channel, options_); }, STDERR_FILENO);
  downloader_->channel().send(Message::Kind::open, std::string(base_name(job.module.path.c_str())) + '\0' + build_id);
  std::optional<Message> answer = downloader_->next();
  if (!answer) downloader_->end();
  return answer ? std::move(answer->file) : Fd();
}

}  // namespace skewless::symbols
