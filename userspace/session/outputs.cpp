#include "session/outputs.h"

#include <sys/wait.h>

#include <boost/algorithm/string/predicate.hpp>
#include <exception>
#include <filesystem>

#include "process/procfs.h"
#include "profile/load.h"
#include "session/export_file.h"
#include "session/push.h"
#include "symbols/symbolize.h"

namespace skewless::session {
namespace {

std::size_t extension_start(const std::string& path) {
  const std::size_t last = path.rfind('.');
  return boost::iends_with(path, ".gz") ? path.rfind('.', last - 1) : last;
}

// NAME.json.gz becomes NAME.3.json.gz. Number 0 leaves it as it is.
std::string numbered(std::string path, std::uint64_t number) {
  return number == 0 ? path : path.insert(extension_start(path), fmt::format(".{}", number));
}

std::vector<std::uint64_t> numbers_of(const std::string& path) {
  const std::filesystem::path full = std::filesystem::absolute(path);
  const std::string name = full.filename();
  std::vector<std::uint64_t> numbers;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(full.parent_path(), unreadable)) {
    const std::string other = entry.path().filename();
    if (other.size() <= name.size()) continue;
    const std::uint64_t number = std::strtoull(&other[extension_start(name) + 1], nullptr, 10);
    if (number != 0 && other == numbered(name, number)) numbers.push_back(number);
  }
  return numbers;
}

// Perf events and BPF objects must end with the collector, and must not reach an unprivileged process.
void close_kernel_objects() {
  for (const int fd : process::list_ids("/proc/self/fd")) {
    std::error_code closed;
    const std::string what = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd), closed);
    if (what.starts_with("anon_inode:")) close(fd);
  }
}

symbols::SymbolizeOptions reporting_to(Observer& observer) {
  return {.progress = [&](std::string_view text) { observer.status(text); },
          .warn = [&](std::string_view text) { observer.notice(text); }};
}

}  // namespace

Outputs::Outputs(const Request& request, Observer& observer) : request_(request), observer_(observer) {
  for (const std::string& path : request.outputs) {
    const OutputFile trial(path);
    if (!recording_wanted_ && exporting::format_of(path) == exporting::Format::recording) {
      recording_path_ = path;
      recording_wanted_ = true;
    } else {
      exports_.push_back(path);
    }
  }
  if (!recording_wanted_) recording_path_ = exports_.front() + ".skl";
  // A service that restarts goes on counting, so that --keep covers what it wrote before.
  const ActAs as_user(invoking_user());
  if (request.every)
    for (const std::uint64_t number : numbers_of(request.outputs.front())) number_ = std::max(number_, number);
}

void Outputs::finish(collect::RecordingFile& recording) const { finish(recording, 0); }

void Outputs::finish(collect::RecordingFile& recording, std::uint64_t number) const {
  drop_privileges();
  OutputFile& file = recording.file();
  const auto held = [&](recording::ModuleId id) {
    const auto found = recording.held().find(id);
    if (found == recording.held().end()) return symbols::HeldFile{};
    const process::MappedFile& mapped = *found->second;
    return symbols::HeldFile{mapped.fd.get(), mapped.origin.root_fd(), mapped.origin.user};
  };
  try {
    symbols::SymbolizeOptions symbolize = reporting_to(observer_);
    symbolize.symbol_directories = request_.symbol_directories;
    symbolize.held = held;
    symbols::append_names(file.fd(), symbolize);
    std::vector<OutputFile> outputs;
    for (const std::string& path : exports_) outputs.emplace_back(numbered(path, number));
    if (recording_wanted_) file.rename(numbered(recording_path_, number));
    export_all(file, outputs);
  } catch (const Error& error) {
    fail("{} The recording is kept as {}.", error.what(), file.path());
  }
  for (const std::string& path : request_.outputs) {
    for (const std::uint64_t old : request_.keep ? numbers_of(path) : std::vector<std::uint64_t>())
      if (old + *request_.keep <= number) unlink(numbered(path, old).c_str());
  }
  if (!request_.push_url.empty()) push_recording(file.fd(), file.path(), request_.push_url);
  if (!recording_wanted_) file.remove();
}

// If an output fails, the others are still written and the observer is still told; then it throws.
void Outputs::export_all(OutputFile& recording, std::vector<OutputFile>& outputs) const {
  profile::LoadOptions options{.timeline = false};
  for (const OutputFile& output : outputs)
    options.timeline |= exporting::needs_timeline(exporting::format_of(output.path()));
  observer_.status("reading the recording");
  const profile::Profile profile =
      profile::load(recording.fd(), recording_wanted_ ? recording.path() : "the recording", options);

  std::vector<std::string> written;
  if (recording_wanted_) written.push_back(recording.path());
  std::exception_ptr failure;
  for (OutputFile& output : outputs) {
    try {
      export_file(profile, output, {}, observer_);
      written.push_back(output.path());
    } catch (const Error& error) {
      if (failure) observer_.notice(error.what());
      if (!failure) failure = std::current_exception();
    }
  }
  observer_.finished(profile, written);
  if (failure) std::rethrow_exception(failure);
}

void Outputs::finish_numbered(collect::RecordingFile& recording) {
  // This frees its name for the next recording at once.
  recording.file().rename(numbered(recording_path_, ++number_) + ".part");
  const Pid child = check(fork(), "start a process");
  if (child != 0) {
    finishers_.insert(child);
    return;
  }
  try {
    close_kernel_objects();
    finish(recording, number_);
  } catch (const std::exception& error) {
    observer_.notice(error.what());
    _exit(kExitFailure);
  }
  _exit(0);
}

std::size_t Outputs::unfinished(bool wait) {
  std::erase_if(finishers_, [&](Pid child) {
    int status = 0;
    if (waitpid(child, &status, wait ? 0 : WNOHANG) == 0) return false;
    failed_ = failed_ || status != 0;
    return true;
  });
  return finishers_.size();
}

}  // namespace skewless::session
