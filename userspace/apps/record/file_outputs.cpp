#include "apps/record/file_outputs.h"

#include <exception>
#include <filesystem>

#include "apps/record/child.h"
#include "apps/record/numbered_files.h"
#include "read/profile/load.h"
#include "read/symbols/symbolize.h"

namespace skewless::session {
namespace {

constexpr std::size_t kMostFinishers = 4;
constexpr const char* kUnfinished = ".part";

symbols::SymbolizeOptions reporting_to(Observer& observer) {
  return {.progress = [&](std::string_view text) { observer.status(text); },
          .warn = [&](std::string_view text) { observer.notice(text); }};
}

std::filesystem::path temporary_folder() {
  std::error_code missing;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(missing);
  return missing ? "/tmp" : folder;
}

}  // namespace

FileOutputs::FileOutputs(const Request& request, Observer& observer)
    : request_(request), observer_(observer), pushes_(request, observer) {
  for (const std::string& path : request.outputs) {
    const OutputFile trial(path);
    if (!recording_wanted_ && formats::format_of(path) == formats::Format::recording) {
      recording_path_ = path;
      recording_wanted_ = true;
    } else {
      exports_.push_back(path);
    }
  }
  if (request.outputs.empty())
    recording_path_ = temporary_folder() / fmt::format("skewless-{}.skl", getpid());
  else if (!recording_wanted_)
    recording_path_ = exports_.front() + ".skl";
  // A service that restarts goes on counting, so that --keep covers what it wrote before.
  const ActAs as_user(invoking_user());
  if (!request.every) return;
  for (const auto& numbers : {numbers_of(request.outputs.front()), numbers_of(recording_path_, kUnfinished)})
    for (const std::uint64_t number : numbers) number_ = std::max(number_, number);
}

// The folder was there when the capture began, but may have been removed since.
OutputFile FileOutputs::create(const std::string& path) {
  const ActAs as_user(invoking_user());
  const std::filesystem::path wanted(path);
  std::error_code error;
  if (wanted.has_parent_path() && std::filesystem::create_directories(wanted.parent_path(), error))
    observer_.notice(fmt::format("the folder {} was removed, and has been made again.", wanted.parent_path().string()));
  // A working directory that was removed still seems to exist, but has no absolute path.
  const std::filesystem::path absolute = std::filesystem::absolute(wanted, error);
  if (!error && std::filesystem::is_directory(absolute.parent_path(), error)) return OutputFile(path);
  if (spare_folder_.empty()) {
    std::string folder = temporary_folder() / "skewless-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) fail_to("make a folder in place of the one for " + path, errno);
    spare_folder_ = folder;
    observer_.notice(fmt::format("the folder for {} is gone, so files go to {}.", path, spare_folder_));
  }
  return OutputFile(spare_folder_ / wanted.filename());
}

void FileOutputs::keep_in_place(OutputFile& file) {
  if (file.is_in_place()) return;
  OutputFile copy = create(file.path());
  copy.write_copy_of(file.fd());
  copy.publish();
  observer_.notice(
      fmt::format("{} was removed or moved during the capture, and is saved again as {}.", file.path(), copy.path()));
  file = std::move(copy);
}

std::string FileOutputs::preserve(pipeline::RecordingFile& recording) {
  try {
    keep_in_place(recording.file());
  } catch (const Error& error) {
    observer_.notice(error.what());
    return {};
  }
  return recording.file().is_published() ? recording.file().path() : "";
}

void FileOutputs::finish(pipeline::RecordingFile& recording, std::uint64_t number) {
  OutputFile& file = recording.file();
  symbols::SymbolizeOptions symbolize = reporting_to(observer_);
  symbolize.symbol_directories = request_.symbol_directories;
  symbolize.held = [&](recording::ModuleId id) {
    const auto found = recording.held().find(id);
    if (found == recording.held().end()) return symbols::HeldFile{};
    const process::MappedFile& mapped = *found->second;
    return symbols::HeldFile{mapped.fd.get(), mapped.origin.root_fd(), mapped.origin.user};
  };
  // The stream takes only the last profile, so a numbered one would otherwise leave nothing.
  const bool is_wanted = recording_wanted_ || (number != 0 && exports_.empty());
  try {
    symbols::append_names(file.fd(), symbolize);
    if (is_wanted) {
      keep_in_place(file);
      file.rename(numbered(recording_path_, number));
    }
    export_all(file, is_wanted, number);
  } catch (const std::exception& error) {
    remove_old(number);
    const std::string kept = preserve(recording);
    fail("{}{}", message_of(error), kept.empty() ? "" : " The recording is kept as " + kept + ".");
  }
  if (!is_wanted) file.remove();
  remove_old(number);
}

// If an output fails, the others are still written and the observer is still told; then it throws.
void FileOutputs::export_all(const OutputFile& recording, bool is_wanted, std::uint64_t number) {
  const bool streams = request_.stream && number == 0;
  profile::LoadOptions options{.timeline = streams && formats::needs_timeline(request_.stream->format)};
  options.command_lines = request_.exports_command_lines;
  for (const std::string& path : exports_) options.timeline |= formats::needs_timeline(formats::format_of(path));
  observer_.status("reading the recording");
  const profile::Profile profile =
      profile::load(recording.fd(), is_wanted ? recording.path() : "the recording", options);
  observer_.status("");

  std::vector<std::string> written;
  if (is_wanted) written.push_back(recording.path());
  std::exception_ptr failure;
  const auto attempt = [&](const std::function<void()>& write) {
    try {
      write();
    } catch (const Error& error) {
      if (failure) observer_.notice(error.what());
      if (!failure) failure = std::current_exception();
    }
  };
  for (const std::string& path : exports_)
    attempt([&] {
      OutputFile output = create(numbered(path, number));
      export_file(profile, output, {}, observer_);
      written.push_back(output.path());
    });
  if (streams)
    attempt([&] {
      const std::string warning = formats::write(profile, request_.stream->format, request_.stream->sink);
      if (!warning.empty()) observer_.notice(warning);
    });
  observer_.finished(profile, written);
  if (failure) std::rethrow_exception(failure);
}

void FileOutputs::remove_old(std::uint64_t number) const {
  if (!request_.keep) return;
  const auto remove = [&](const std::string& path, const std::string& suffix, std::uint64_t kept) {
    for (const std::uint64_t old : numbers_of(path, suffix))
      if (old + kept <= number) unlink((numbered(path, old) + suffix).c_str());
  };
  for (const std::string& path : request_.outputs) remove(path, "", *request_.keep);
  // What failures have left. The newest may still be being finished.
  remove(recording_path_, kUnfinished, std::max<std::uint64_t>(*request_.keep, kMostFinishers));
}

void FileOutputs::take_numbered(pipeline::RecordingFile& recording, Span span) {
  keep_in_place(recording.file());
  // This frees its name for the next recording at once.
  recording.file().rename(numbered(recording_path_, ++number_) + kUnfinished);
  Pushes::Job push = request_.push_url.empty() ? Pushes::Job{} : pushes_.prepare(recording.file().fd(), span);
  finishers_.emplace(run_unprivileged(observer_, [&] { finish(recording, number_); }), std::move(push));
}

void FileOutputs::take_last(pipeline::RecordingFile& recording, Span span) {
  recording.file().publish();
  drop_privileges();
  Pushes::Job push = request_.push_url.empty() ? Pushes::Job{} : pushes_.prepare(recording.file().fd(), span);
  finish(recording, 0);
  if (push.recording) pushes_.add(std::move(push));
}

Outputs::Backlog FileOutputs::backlog(bool capture_is_over) {
  for (auto finisher = finishers_.begin(); finisher != finishers_.end();) {
    const std::optional<bool> succeeded = reap(finisher->first, "finishing a profile", observer_);
    failed_ = failed_ || succeeded == false;
    if (succeeded && finisher->second.recording) pushes_.add(std::move(finisher->second));
    finisher = succeeded ? finishers_.erase(finisher) : std::next(finisher);
  }
  pushes_.advance(capture_is_over);
  return {.full = finishers_.size() >= kMostFinishers,
          .writing = !finishers_.empty(),
          .pushing = pushes_.busy(),
          .failed = failed_ || pushes_.any_failed()};
}

void export_file(const profile::Profile& profile, OutputFile& file, const formats::Options& options,
                 Observer& observer) {
  observer.status("writing " + file.path());
  const std::string warning = formats::write(profile, file, options);
  file.publish();
  observer.status("");
  if (!warning.empty()) observer.notice(warning);
}

}  // namespace skewless::session
