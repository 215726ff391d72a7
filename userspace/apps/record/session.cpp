#include "apps/record/session.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <set>

#include "core/base/clock.h"
#include "core/base/system.h"
#include "core/base/text.h"

namespace skewless::session {
namespace {

constexpr Nanos kProgressInterval = 500 * kMillisecond;
// What the command leaves behind is followed for as long as it works, not for as long as it lives.
constexpr Nanos kLeftoverQuiet = 400 * kMillisecond;
// How long a server still gets to answer, once a signal has ended the capture and the files are written.
constexpr Nanos kPushGrace = kSecond;
// Of one recording, while the disk is full. The flight recorder's memory comes on top.
constexpr std::uint64_t kMostInMemory = 128 * kMiB;

bool is_stop(std::uint32_t signal) { return signal == SIGINT || signal == SIGTERM || signal == SIGHUP; }

// A closed pipe and a file over its size limit then give errors instead of ending us.
Fd take_over_signals() {
  sigset_t signals = signal_set({SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD, SIGPIPE, SIGXFSZ});
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // under nohup it stays ignored
  std::signal(SIGCHLD, SIG_DFL);                                  // if it is ignored, no exit status can be had
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(check(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "listen for signals"));
}

std::string description_of_command(const Request& request) {
  return shell_words(std::span(request.command).first(request.sampling.command_lines ? request.command.size() : 1));
}

capture::Target target_without_command(const Request& request) {
  if (!request.targets_processes())
    return request.all ? capture::Target::everything() : capture::Target::cgroups(request.cgroups);
  std::set<Pid> pids(request.pids.begin(), request.pids.end());
  for (const std::string& name : request.process_names)
    for (const Pid pid : capture::processes_called(name)) pids.insert(pid);
  return capture::Target::processes({pids.begin(), pids.end()}, request.children);
}

void check_request(const Request& request) {
  if (request.sampling.heap_interval != 0 && request.all)
    fail_usage("--heap does not go with --all, since it would slow every process. Choose some with -p or --cgroup.");
  if (!request.push_url.empty() && !request.sampling.samples_cpu_time())
    fail_usage("--push sends CPU and waiting time only. Add -e cpu-clock, or export the other events as pprof files.");
  capture::check_requirements(request.sampling);
}

}  // namespace

Session::Session(const Request& request, Outputs& outputs, Observer& observer)
    : request_(request), outputs_(outputs), observer_(observer) {
  check_request(request_);
  if (!request_.pid_file.empty()) pid_file_.emplace(request_.pid_file);
  markers_.emplace();
  if (!request_.command.empty()) command_.emplace(request_, *markers_, observer_);
  signals_ = take_over_signals();
  raise_limit(RLIMIT_NOFILE);  // every sampled file is held open
  target_ = request_.targets_command()
                ? capture::Target::command(command_->pid(), description_of_command(request_), request_.children)
                : target_without_command(request_);
  load(with_heap_of_command(request_.sampling));
  target_->add_descendants();
  if (request_.targets_processes()) capture_->prepare_to_attach();
}

Session::~Session() {
  if (pid_file_) pid_file_->remove();
}

capture::Settings Session::with_heap_of_command(capture::Settings settings) const {
  settings.heap_interval = request_.sampling.heap_interval;
  settings.is_windowed = request_.every || request_.last;
  settings.managed_interval = request_.sampling.managed_interval;
  if (command_) settings.heap_library = command_->heap_library();
  if (command_) settings.heap_program = command_->heap_program();
  return settings;
}

void Session::load(const capture::Settings& settings) {
  // The old programs follow forks until the new ones do.
  capture_ = capture::load(settings, *target_, *markers_, command_ ? command_->jit() : nullptr);
  settings_ = settings;
  for (const std::string& notice : capture_->notices()) observer_.notice(notice);
}

void Session::write_pid_file() {
  if (!pid_file_) return;
  pid_file_->write(fmt::format("{}\n", getpid()));
  fchmod(pid_file_->fd(), 0644);
  pid_file_->publish(OutputFile::Existing::replace);
}

void Session::begin_recording(Nanos start) {
  recording::Capture description = capture_->describe(start);
  description.labels = request_.labels;
  if (began_ == 0) began_ = start;
  description.began = began_;
  span_.from = start;
  // A single profile ends where the disk does, since nobody would come back for the rest.
  recording_.emplace(outputs_.new_recording(), description,
                     request_.numbers_profiles() ? kMostInMemory + request_.memory_bytes : 0);
  for (const std::string& notice : capture_->notices()) recording_->add(recording::Notice{notice});
  if (command_)
    for (const std::string& notice : command_->notices()) recording_->add(recording::Notice{notice});
  if (pause_ && pause_->end > start) recording_->add(recording::Pause{std::max(pause_->start, start), pause_->end});
}

void Session::publish_recording() {
  if (recording_) recording_->despite_full_disk([&] { recording_->file().publish(); });
}

void Session::start_sampling() {
  priority_.take();
  const Nanos time = now();
  if (pause_) pause_->end = time;
  const Nanos start = pause_ ? pause_->start : time;
  windowed_ = request_.last.has_value();
  if (request_.every) interval_end_ = time + request_.first_interval.value_or(*request_.every);
  if (request_.last) {
    capture_->start(flight_.emplace(*request_.last, request_.memory_bytes, start));
  } else {
    begin_recording(start);
    capture_->start(*recording_);
  }
  sampling_ = true;
}

void Session::start_by_signal() {
  if (sampling_) return;
  try {
    const capture::Settings settings =
        with_heap_of_command(request_.current_sampling ? request_.current_sampling() : request_.sampling);
    capture::check_requirements(settings);
    if (settings != settings_) load(settings);
  } catch (const Error& error) {
    observer_.notice(fmt::format("{} The settings stay as they were.", error.what()));
  }
  start_sampling();
  publish_recording();
  observer_.notice(settings_.samples_cpu_time() ? fmt::format("sampling at {} Hz.", settings_.frequency) : "sampling.");
}

void Session::end_recording(recording::End end) {
  if (flight_) {
    begin_recording(flight_->held_since(end.time));
    flight_->copy_to(*recording_);
    if (flight_->is_short(end.time)) {
      const std::string notice =
          fmt::format("The memory held only the last {:.1f} s of the {:g} s asked for. Raise --memory.",
                      to_seconds(end.time - flight_->held_since(end.time)), to_seconds(*request_.last));
      recording_->add(recording::Notice{notice});
      observer_.notice(notice);
    }
  }
  if (windowed_) end.taken = -1;
  span_.until = end.time;
  recording_->add(end);
}

void Session::hand_over_numbered() {
  outputs_.take_numbered(*recording_, span_);
  recording_.reset();
  any_numbered_ = true;
}

void Session::write_numbered() {
  const Nanos time = capture_->cut();
  windowed_ = true;
  end_recording({time});
  hand_over_numbered();
  if (flight_) return capture_->continue_into(*flight_);
  begin_recording(time);
  publish_recording();
  capture_->continue_into(*recording_);
}

void Session::write_by_signal() {
  if (!sampling_) return observer_.notice("nothing to write: sampling is paused. SIGUSR1 starts it.");
  if (flight_ || request_.every) return write_numbered();
  const recording::End end = capture_->stop();
  capture_->finish();
  end_recording(end);
  hand_over_numbered();
  sampling_ = false;
  pause_ = recording::Pause{end.time};
}

void Session::handle_signals() {
  for (signalfd_siginfo signal; stop_signal_ == 0 && read(signals_.get(), &signal, sizeof signal) > 0;) {
    if (signal.ssi_signo == SIGUSR1) {
      start_by_signal();
    } else if (signal.ssi_signo == SIGUSR2) {
      write_by_signal();
    } else if (signal.ssi_signo == SIGCHLD) {
      outputs_closed_ = outputs_.backlog(false).closed;
      if (command_ && command_exited_ == 0 && command_->has_exited()) command_exited_ = now();
    } else if (is_stop(signal.ssi_signo)) {
      stop_signal_ = static_cast<int>(signal.ssi_signo);
      stop_came_from_terminal_ = signal.ssi_code == SI_KERNEL;
    }
  }
}

bool Session::targets_are_done() {
  const bool launched = request_.targets_command();
  if (!launched && command_exited_ != 0) return true;
  if (target_->pids() == nullptr || (launched && command_exited_ == 0)) return false;
  if (!sampling_) return launched;
  const pipeline::Progress progress = capture_->progress();
  if (progress.processes == 0) return true;
  if (!launched || request_.duration) return false;
  if (now() - command_exited_ > kSecond && !std::exchange(told_of_leftovers_, true))
    observer_.notice(
        "the command has exited, and processes that it started are still at work. Ctrl-C ends the capture.");
  return now() - std::max(command_exited_, progress.last_sample) > kLeftoverQuiet;
}

void Session::show_progress() {
  for (const std::string& notice : capture_->take_news()) observer_.notice(notice);
  const Nanos time = now();
  if (time - progress_shown_ < kProgressInterval) return;
  progress_shown_ = time;
  observer_.progress(time - started_, capture_->progress());
}

void Session::sample_until_done() {
  const Nanos end = request_.duration ? started_ + *request_.duration : INT64_MAX;
  while (stop_signal_ == 0 && !outputs_closed_ && now() < end && !targets_are_done()) {
    if (sampling_) {
      const bool just_exited = command_exited_ != 0 && now() - command_exited_ < kMillisecond;
      capture_->run_once(signals_.get(), just_exited ? 0 : std::min(end, interval_end_));
      show_progress();
    } else {
      // Nothing but a signal, the deadline or the exit of the attached processes wakes us.
      const Fd process = request_.targets_processes() ? target_->open_any_member() : Fd();
      if (request_.targets_processes() && !process) return;
      wait_for_signal(process.get(), end);
    }
    handle_signals();
    if (!sampling_ || now() < interval_end_ || now() >= end) continue;
    // If finishing falls behind, this interval grows instead of a queue.
    const Outputs::Backlog backlog = outputs_.backlog(false);
    outputs_closed_ = backlog.closed;
    if (!backlog.full) write_numbered();
    while (interval_end_ <= now()) interval_end_ += *request_.every;
  }
}

void Session::wait_for_signal(int or_fd, Nanos deadline) const {
  std::array<pollfd, 2> fds{{{signals_.get(), POLLIN}, {or_fd, POLLIN}}};
  const Nanos left = std::max<Nanos>(0, deadline - now());
  const timespec timeout{left / kSecond, left % kSecond};
  ppoll(fds.data(), fds.size(), deadline == INT64_MAX ? nullptr : &timeout, nullptr);
}

int Session::run() {
  started_ = progress_shown_ = now();
  if (request_.paused) {
    pause_ = recording::Pause{started_};
    markers_->set_recording(false);
  } else {
    start_sampling();
  }
  if (command_) command_->release();
  publish_recording();
  write_pid_file();
  if (request_.paused)
    observer_.notice(
        fmt::format("paused. 'kill -USR1 {0}' starts sampling, and 'kill -USR2 {0}' writes a profile.", getpid()));

  int status = 0;
  try {
    sample_until_done();
    recording::End end = sampling_ ? capture_->stop() : recording::End{now(), 0};
    show_progress();
    observer_.status("");
    if (request_.targets_command() && command_exited_ != 0 && (!sampling_ || capture_->progress().processes != 0))
      if (const std::string left = describe_leftovers(target_->members()); !left.empty()) observer_.notice(left);
    if (command_) status = command_->end(stop_signal_, stop_came_from_terminal_);
    end.command_status = status;
    if (sampling_) {
      capture_->finish();
    } else if (!any_numbered_) {
      pause_->end = end.time;
      begin_recording(pause_->start);
    }
    if (recording_ || flight_) end_recording(end);
  } catch (const std::exception& error) {
    std::string message = fmt::format("{} The capture has ended", message_of(error));
    if (const std::string kept = recording_ ? outputs_.preserve(*recording_) : ""; !kept.empty())
      message += fmt::format(", and {} holds what came before", kept);
    if (command_ && !command_->has_exited()) message += fmt::format("; the command runs on as pid {}", command_->pid());
    fail("{}.", message);
  }
  return finish(status);
}

int Session::finish(int status) {
  priority_.give_up();
  capture_.reset();
  target_.reset();
  command_.reset();
  markers_.reset();
  flight_.reset();
  if (recording_ && request_.every) {
    outputs_.take_numbered(*recording_, span_);
  } else if (recording_) {
    outputs_.take_last(*recording_, span_);
  }
  return wait_for_outputs() ? status : kExitFailure;
}

// Gives whether all of them have succeeded.
bool Session::wait_for_outputs() {
  for (Nanos deadline = INT64_MAX;;) {
    const Outputs::Backlog backlog = outputs_.backlog(true);
    if (!backlog.writing && !backlog.pushing) {
      observer_.status("");
      return !backlog.failed;
    }
    if (!backlog.writing) observer_.status("skewless: pushing; Ctrl-C gives up");
    if (!backlog.writing && stop_signal_ != 0) deadline = std::min(deadline, now() + kPushGrace);
    if (now() >= deadline) {
      outputs_.abandon();
      continue;
    }
    wait_for_signal(-1, deadline);
    for (signalfd_siginfo signal; read(signals_.get(), &signal, sizeof signal) > 0;)
      if (is_stop(signal.ssi_signo)) stop_signal_ = static_cast<int>(signal.ssi_signo);
  }
}

void Session::allow_interruption() {
  for (signalfd_siginfo pending; read(signals_.get(), &pending, sizeof pending) > 0;) continue;
  const sigset_t stops = signal_set({SIGINT, SIGTERM});
  sigprocmask(SIG_UNBLOCK, &stops, nullptr);
}

}  // namespace skewless::session
