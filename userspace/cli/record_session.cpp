#include "cli/record_session.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <csignal>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/view.h"

namespace skewless::cli {
namespace record_loop {
namespace {

constexpr Nanos kProgressInterval = 500 * kMillisecond;
// What the command leaves behind is followed for as long as it works, not for as long as it lives.
constexpr Nanos kLeftoverQuiet = 400 * kMillisecond;
constexpr std::size_t kMostFinishers = 4;

RecordOptions checked_options(const Arguments& arguments) {
  RecordOptions options = read_record_options(arguments);
  collect::check_requirements(options.sampling);
  return options;
}

// A closed pipe and a file over its size limit then give errors instead of ending us.
Fd take_over_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGCHLD, SIGPIPE, SIGXFSZ}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (signal != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&signals, signal);  // nohup
  }
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, no exit status can be had
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(check(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "listen for signals"));
}

// Once the recording is safe, another Ctrl-C may end the rest.
void allow_interruption(const Fd& signals) {
  for (signalfd_siginfo pending; read(signals.get(), &pending, sizeof pending) > 0;) continue;
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  sigprocmask(SIG_UNBLOCK, &stops, nullptr);
}

// Every sampled file is held open.
void raise_file_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

collect::Target target_without_command(const RecordOptions& options) {
  if (!options.pids.empty()) return collect::Target::processes(options.pids);
  return options.all ? collect::Target::everything() : collect::Target::cgroup(options.cgroup);
}

}  // namespace
}  // namespace record_loop

RecordSession::RecordSession(const Arguments& arguments)
    : arguments_(arguments), options_(record_loop::checked_options(arguments)), outputs_(options_) {
  if (!options_.pid_file.empty()) pid_file_.emplace(options_.pid_file);
  markers_.emplace();
  if (!options_.command.empty()) command_.emplace(options_, *markers_);
  signals_ = record_loop::take_over_signals();
  record_loop::raise_file_limit();
  target_ = command_ ? collect::Target::command(command_->pid(), shell_words(options_.command))
                     : record_loop::target_without_command(options_);
  load(options_.sampling);
}

RecordSession::~RecordSession() {
  if (pid_file_) pid_file_->remove();
}

void RecordSession::load(const collect::Settings& settings) {
  // The old programs follow forks until the new ones do.
  capture_ = std::make_unique<collect::Capture>(settings, *target_, *markers_, command_ ? command_->jit() : nullptr);
  for (const std::string& notice : capture_->notices()) say(notice);
}

void RecordSession::write_pid_file() {
  if (!pid_file_) return;
  pid_file_->write(fmt::format("{}\n", getpid()));
  fchmod(pid_file_->fd(), 0644);
  pid_file_->publish(OutputFile::Existing::replace);
}

void RecordSession::begin_recording(Nanos start) {
  recording::Capture description = capture_->describe(start);
  description.labels = options_.labels;
  recording_.emplace(outputs_.new_recording(), description);
  for (const std::string& notice : capture_->notices()) recording_->add(recording::Notice{notice});
  if (pause_ && pause_->end > start) recording_->add(recording::Pause{std::max(pause_->start, start), pause_->end});
}

void RecordSession::start_sampling() {
  const Nanos time = now();
  if (pause_) pause_->end = time;
  const Nanos start = pause_ ? pause_->start : time;
  windowed_ = options_.last.has_value();
  if (options_.every) interval_end_ = time + *options_.every;
  if (options_.last) {
    capture_->start(flight_.emplace(*options_.last, options_.memory_bytes, start));
  } else {
    begin_recording(start);
    capture_->start(*recording_);
  }
  sampling_ = true;
}

void RecordSession::start_by_signal() {
  if (sampling_) return;
  try {
    const collect::Settings settings = record_loop::checked_options(arguments_).sampling;
    if (settings != capture_->settings()) load(settings);
  } catch (const Error& error) {
    say(fmt::format("{} The settings stay as they were.", error.what()));
  }
  start_sampling();
  if (recording_) recording_->file().publish();
  say(fmt::format("sampling at {} Hz.", capture_->settings().frequency));
}

void RecordSession::end_recording(recording::End end) {
  if (flight_) {
    begin_recording(flight_->held_since(end.time));
    flight_->copy_to(*recording_);
    if (flight_->is_short(end.time)) {
      const std::string notice =
          fmt::format("The memory held only the last {:.1f} s of the {:g} s asked for. Raise --memory.",
                      to_seconds(end.time - flight_->held_since(end.time)), to_seconds(*options_.last));
      recording_->add(recording::Notice{notice});
      say(notice);
    }
  }
  if (windowed_) end.taken = -1;
  recording_->add(end);
}

void RecordSession::write_numbered() {
  const Nanos time = capture_->cut();
  windowed_ = true;
  end_recording({time});
  outputs_.finish_numbered(*recording_);
  recording_.reset();
  if (flight_) return capture_->continue_into(*flight_);
  begin_recording(time);
  recording_->file().publish();
  capture_->continue_into(*recording_);
}

void RecordSession::write_by_signal() {
  if (!sampling_) return say("nothing to write: sampling is paused. SIGUSR1 starts it.");
  if (flight_ || options_.every) return write_numbered();
  const recording::End end = capture_->stop();
  capture_->finish();
  end_recording(end);
  outputs_.finish_numbered(*recording_);
  recording_.reset();
  sampling_ = false;
  pause_ = recording::Pause{end.time};
}

void RecordSession::handle_signals() {
  for (signalfd_siginfo signal; stop_signal_ == 0 && read(signals_.get(), &signal, sizeof signal) > 0;) {
    switch (signal.ssi_signo) {
      case SIGUSR1: start_by_signal(); break;
      case SIGUSR2: write_by_signal(); break;
      case SIGCHLD:
        outputs_.unfinished(false);
        if (command_ && command_exited_ == 0 && command_->has_exited()) command_exited_ = now();
        break;
      case SIGINT:
      case SIGTERM:
      case SIGHUP:
        stop_signal_ = static_cast<int>(signal.ssi_signo);
        stop_came_from_terminal_ = signal.ssi_code == SI_KERNEL;
        break;
      default: break;
    }
  }
}

bool RecordSession::targets_are_done() {
  if (target_->pids() == nullptr || (command_ && command_exited_ == 0)) return false;
  if (!sampling_) return command_.has_value();
  const collect::Progress progress = capture_->progress();
  if (progress.processes == 0) return true;
  if (!command_ || options_.duration) return false;
  if (now() - command_exited_ > kSecond && !std::exchange(told_of_leftovers_, true))
    say("the command has exited, and processes that it started are still at work. Ctrl-C ends the capture.");
  return now() - std::max(command_exited_, progress.last_sample) > record_loop::kLeftoverQuiet;
}

void RecordSession::show_progress() {
  for (const std::string& notice : capture_->take_news()) say(notice);
  const Nanos time = now();
  if (time - progress_shown_ < record_loop::kProgressInterval) return;
  progress_shown_ = time;
  const collect::Progress progress = capture_->progress();
  const double whole =
      100.0 * static_cast<double>(progress.whole) / static_cast<double>(std::max<std::uint64_t>(progress.recorded, 1));
  show_status(fmt::format("skewless: {:.0f} s, {} samples, {} lost, {:.1f}% whole ", to_seconds(time - started_),
                          progress.recorded, progress.lost, whole));
}

void RecordSession::sample_until_done() {
  const Nanos end = options_.duration ? started_ + *options_.duration : INT64_MAX;
  while (stop_signal_ == 0 && now() < end && !targets_are_done()) {
    if (sampling_) {
      const bool just_exited = command_exited_ != 0 && now() - command_exited_ < kMillisecond;
      capture_->run_once(signals_.get(), just_exited ? 0 : std::min(end, interval_end_));
      show_progress();
    } else {
      // Nothing but a signal, the deadline or the exit of the attached processes wakes us.
      if (!wait_while_paused(end)) return;
    }
    handle_signals();
    if (!sampling_ || now() < interval_end_ || now() >= end) continue;
    // If finishing falls behind, this interval grows instead of a queue.
    if (outputs_.unfinished(false) < record_loop::kMostFinishers) write_numbered();
    while (interval_end_ <= now()) interval_end_ += *options_.every;
  }
}

bool RecordSession::wait_while_paused(Nanos deadline) {
  const Fd process = command_ ? Fd() : target_->open_any_member();
  if (!command_ && target_->pids() != nullptr && !process) return false;
  std::array<pollfd, 2> fds{{{signals_.get(), POLLIN}, {process.get(), POLLIN}}};
  const Nanos left = std::max<Nanos>(0, deadline - now());
  const timespec timeout{left / kSecond, left % kSecond};
  ppoll(fds.data(), fds.size(), deadline == INT64_MAX ? nullptr : &timeout, nullptr);
  return true;
}

int RecordSession::run() {
  started_ = progress_shown_ = now();
  if (options_.paused) {
    pause_ = recording::Pause{started_};
    markers_->set_recording(false);
  } else {
    start_sampling();
  }
  if (command_) command_->release();
  if (recording_) recording_->file().publish();
  write_pid_file();
  if (options_.paused)
    say(fmt::format("paused. 'kill -USR1 {0}' starts sampling, and 'kill -USR2 {0}' writes a profile.", getpid()));

  int status = 0;
  try {
    sample_until_done();
    const recording::End end = sampling_ ? capture_->stop() : recording::End{now(), 0};
    show_progress();
    show_status("");
    if (command_) status = command_->end(stop_signal_, stop_came_from_terminal_);
    if (sampling_) {
      capture_->finish();
    } else if (!outputs_.any_numbered()) {
      pause_->end = end.time;
      begin_recording(pause_->start);
    }
    if (recording_ || flight_) end_recording(end);
  } catch (const Error& error) {
    std::string message = fmt::format("{} The capture has ended", error.what());
    if (recording_ && recording_->file().is_published())
      message += fmt::format(", and {} holds what came before", recording_->file().path());
    if (command_ && !command_->has_exited()) message += fmt::format("; the command runs on as pid {}", command_->pid());
    fail("{}.", message);
  }
  return finish(status);
}

int RecordSession::finish(int status) {
  capture_.reset();
  target_.reset();
  command_.reset();
  markers_.reset();
  flight_.reset();
  if (recording_ && options_.every) {
    outputs_.finish_numbered(*recording_);
  } else if (recording_) {
    recording_->file().publish();
    outputs_.finish(*recording_);
  }
  outputs_.unfinished(true);
  if (options_.open && recording_) {
    record_loop::allow_interruption(signals_);
    view_file(path_of_fd(recording_->file().fd()), options_.profiler_url);
  }
  return outputs_.any_failed() ? kExitFailure : status;
}

}  // namespace skewless::cli
