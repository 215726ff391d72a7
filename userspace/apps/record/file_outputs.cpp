// The files of a session: their names, and finishing and pushing them.
#include <fcntl.h>
#include <poll.h>

#include <array>
#include <exception>
#include <filesystem>
#include <map>

#include "apps/record/child.h"
#include "apps/record/numbered_files.h"
#include "apps/record/outputs.h"
#include "apps/record/pushes.h"
#include "core/base/files.h"
#include "read/profile/load.h"
#include "read/symbols/symbolize.h"

namespace skewless::session {
namespace {

constexpr std::size_t kMostFinishers = 4;
constexpr const char* kUnfinished = ".part";
constexpr int kFirstRetryMs = 250, kSlowestRetryMs = 8000;

std::filesystem::path temporary_folder() {
  std::error_code missing;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(missing);
  return missing ? "/tmp" : folder;
}

class FileOutputs final : public Outputs {
 public:
  FileOutputs(const Request& request, Observer& observer)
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
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "create a pipe");
    capture_over_ = Fd(ends[0]);
    tell_capture_over_ = Fd(ends[1]);
    if (!request.every && !request.keep) return;
    // A service that restarts goes on counting, so that --keep covers what it wrote before.
    std::vector<Series::Pattern> patterns{{recording_path_, kUnfinished}};
    std::vector<std::string> others;
    for (const std::string& path : request.outputs)
      std::ranges::copy(series_.files(patterns.emplace_back(Series::Pattern{path}), false), std::back_inserter(others));
    series_.continue_from(std::move(patterns));
    if (request.keep && !others.empty())
      observer_.notice(fmt::format("--keep will not remove {}{}, which no series is known to have written.",
                                   others.front(),
                                   others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : ""));
  }

  // It takes its name when it is published.
  OutputFile new_recording() override {
    try {
      return create(recording_path_);
    } catch (const DiskFull&) {
      if (!request_.numbers_profiles()) throw;
      return OutputFile::in_memory(recording_path_);
    }
  }

  std::string preserve(pipeline::RecordingFile& recording) override {
    try {
      keep_in_place(recording.file());
    } catch (const Error& error) {
      observer_.notice(error.what());
      return {};
    }
    return recording.file().is_published() ? recording.file().path() : "";
  }

  // Finishes it in a child, to the next numbered files. Each appears only when it is complete.
  void take_numbered(pipeline::RecordingFile& recording, profile::TimeSpan span) override {
    const std::uint64_t number = series_.next_number();
    OutputFile& file = recording.file();
    count_missed_time(recording, span);
    // This frees its name for the next recording at once.
    recording.despite_full_disk([&] {
      if (!file.is_in_memory()) keep_in_place(file);
      Series::mark(file.fd(), number);
      file.rename(numbered(recording_path_, number) + kUnfinished);
    });
    Pushes::Job push = pushes_.prepare(file.fd(), span);
    // Signals can ask for any number of profiles, and each that waits holds memory.
    const Pid parent = finishers_.size() < kMostFinishers ? getpid() : 0;
    const Pid finisher = run_in_child(observer_, [&] {
      waiting_parent_ = parent;
      finish(recording, number);
    });
    finishers_.emplace(finisher, std::move(push));
  }

  void take_last(pipeline::RecordingFile& recording, profile::TimeSpan span) override {
    count_missed_time(recording, span);
    recording.despite_full_disk([&] { recording.file().publish(); });
    Pushes::Job push = pushes_.prepare(recording.file().fd(), span);
    finish(recording, 0);
    pushes_.add(std::move(push));
  }

  Backlog backlog(bool capture_is_over) override {
    if (capture_is_over) static_cast<void>(write_all(tell_capture_over_.get(), "."));
    for (auto finisher = finishers_.begin(); finisher != finishers_.end();) {
      const std::optional<bool> succeeded = reap(finisher->first, "finishing a profile", observer_);
      failed_ += succeeded == false ? 1U : 0U;
      if (succeeded.has_value()) pushes_.add(std::move(finisher->second));
      finisher = succeeded ? finishers_.erase(finisher) : std::next(finisher);
    }
    if (capture_is_over && finishers_.empty() && failed_ != 0 && !std::exchange(told_of_failures_, true))
      observer_.notice(fmt::format("{} of {} numbered profiles could not be finished.", failed_, series_.count()));
    pushes_.advance(capture_is_over);
    return {.full = finishers_.size() >= kMostFinishers,
            .writing = !finishers_.empty(),
            .pushing = pushes_.busy(),
            .failed = failed_ != 0 || missed_ != 0 || pushes_.any_failed()};
  }

  void abandon() override { pushes_.abandon(); }

 private:
  // The folder was there when the capture began, but may have been removed since.
  OutputFile create(const std::string& path) {
    const ActAs as_user(invoking_user());
    const std::filesystem::path wanted(path);
    std::error_code error;
    if (wanted.has_parent_path() && std::filesystem::create_directories(wanted.parent_path(), error))
      observer_.notice(
          fmt::format("the folder {} was removed, and has been made again.", wanted.parent_path().string()));
    // A working directory that was removed still seems to exist, but has no absolute path.
    const std::filesystem::path absolute = std::filesystem::absolute(wanted, error);
    if (!is_disk_given_up_ && !error && std::filesystem::is_directory(absolute.parent_path(), error))
      return OutputFile(path);
    if (spare_folder_.empty()) {
      std::string folder = temporary_folder() / "skewless-XXXXXX";
      if (mkdtemp(folder.data()) == nullptr) fail_to("make a folder in place of the one for " + path, errno);
      spare_folder_ = folder;
      observer_.notice(fmt::format("the folder for {} is {}, so files go to {}.", path,
                                   is_disk_given_up_ ? "full" : "gone", spare_folder_));
    }
    return OutputFile(spare_folder_ / wanted.filename());
  }

  void keep_in_place(OutputFile& file) {
    if (file.is_in_place()) return;
    OutputFile copy = create(file.path());
    copy.write_copy_of(file.fd());
    copy.publish();
    if (!file.is_in_memory())
      observer_.notice(fmt::format("{} was removed or moved during the capture, and is saved again as {}.", file.path(),
                                   copy.path()));
    file = std::move(copy);
  }

  // While the disk is full, tries `step` again until the capture ends, and then once more with the spare folder.
  void when_disk_has_room(const std::function<void()>& step) {
    for (int delay_ms = kFirstRetryMs;; delay_ms = std::min(2 * delay_ms, kSlowestRetryMs)) {
      try {
        return step();
      } catch (const DiskFull& full) {
        if (is_disk_given_up_) throw;
        pollfd over{capture_over_.get(), POLLIN};
        is_disk_given_up_ = waiting_parent_ == 0 || getppid() != waiting_parent_ || poll(&over, 1, 0) > 0;
        if (is_disk_given_up_) continue;
        if (delay_ms == kFirstRetryMs)
          observer_.notice(fmt::format("{} The profile is kept until there is room.", full.what()));
        poll(&over, 1, delay_ms);
      }
    }
  }

  // Symbolizes, gives up our privileges, exports, and tells the observer. Number 0 is the last recording.
  void finish(pipeline::RecordingFile& recording, std::uint64_t number) {
    OutputFile& file = recording.file();
    symbols::SymbolizeOptions symbolize{.symbol_directories = request_.symbol_directories,
                                        .source_directories = request_.source_directories,
                                        .progress = [&](std::string_view text) { observer_.status(text); },
                                        .warn = [&](std::string_view text) { observer_.notice(text); }};
    symbolize.held = [&](recording::ModuleId id) {
      const auto found = recording.held().find(id);
      if (found == recording.held().end()) return symbols::HeldFile{};
      const process::MappedFile& mapped = *found->second;
      return symbols::HeldFile{mapped.fd.get(), mapped.origin.root_fd(), mapped.origin.user};
    };
    // The stream takes only the last profile, so a numbered one would otherwise leave nothing.
    const bool is_wanted = recording_wanted_ || (number != 0 && exports_.empty());
    try {
      // It parses in a sandbox, and needs our privileges to open files as each target's user.
      when_disk_has_room([&] { symbols::append_names(file.fd(), symbolize); });
      drop_privileges();
      if (is_wanted)
        when_disk_has_room([&] {
          keep_in_place(file);
          Series::mark(file.fd(), number);
          file.rename(numbered(recording_path_, number));
        });
      export_all(file, is_wanted, number);
    } catch (const std::exception& error) {
      drop_privileges();
      const std::string kept = preserve(recording);
      Series::mark(file.fd(), number);
      remove_old();
      fail("{}{}", message_of(error), kept.empty() ? "" : " The recording is kept as " + kept + ".");
    }
    if (!is_wanted) file.remove();
    remove_old();
  }

  // Writes and publishes it in the format of the path, and gives the name that it got.
  std::string export_file(const profile::Profile& profile, const std::string& path, std::uint64_t number) {
    OutputFile file = create(numbered(path, number));
    Series::mark(file.fd(), number);
    observer_.status("writing " + file.path());
    const std::string warning = formats::write(profile, file);
    file.publish();
    observer_.status("");
    if (!warning.empty()) observer_.notice(warning);
    return file.path();
  }

  // If an output fails, the others are still written and the observer is still told; then it throws.
  void export_all(const OutputFile& recording, bool is_wanted, std::uint64_t number) {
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
      attempt([&] { when_disk_has_room([&] { written.push_back(export_file(profile, path, number)); }); });
    if (streams)
      attempt([&] {
        const std::string warning = formats::write(profile, request_.stream->format, request_.stream->sink);
        if (!warning.empty()) observer_.notice(warning);
      });
    observer_.finished(profile, written);
    if (failure) std::rethrow_exception(failure);
  }

  void remove_old() const {
    if (!request_.keep) return;
    for (const std::string& path : request_.outputs) {
      series_.keep_newest({path}, *request_.keep);
      if (!spare_folder_.empty())
        series_.keep_newest({spare_folder_ / std::filesystem::path(path).filename()}, *request_.keep);
    }
    // What failures have left. The newest may still be being finished.
    series_.keep_newest({recording_path_, kUnfinished}, std::max<std::uint64_t>(*request_.keep, kMostFinishers));
  }

  void count_missed_time(const pipeline::RecordingFile& recording, profile::TimeSpan span) {
    if (!recording.cut_short_at()) return;
    const Nanos missed = std::max<Nanos>(span.until - *recording.cut_short_at(), 1);
    missed_ += missed;
    observer_.notice(fmt::format(
        "the last {:.1f} s of this profile are missing, and {:.1f} s in all: the disk was full for longer than memory "
        "could hold them. Free some space.",
        to_seconds(missed), to_seconds(missed_)));
  }

  const Request& request_;
  Observer& observer_;
  std::string recording_path_;
  bool recording_wanted_ = false;
  std::vector<std::string> exports_;
  std::string spare_folder_;  // for when an output's own is gone for good, or stays full
  bool is_disk_given_up_ = false;
  // For a finisher, which waits for room until this can be read or its parent is gone.
  Fd capture_over_, tell_capture_over_;
  Pid waiting_parent_ = 0;
  Series series_;
  std::map<Pid, Pushes::Job> finishers_;
  Pushes pushes_;
  std::uint64_t failed_ = 0;  // profiles
  bool told_of_failures_ = false;
  Nanos missed_ = 0;
};

}  // namespace

std::unique_ptr<Outputs> file_outputs(const Request& request, Observer& observer) {
  return std::make_unique<FileOutputs>(request, observer);
}

}  // namespace skewless::session
