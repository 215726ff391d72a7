#include "apps/top/top_screen.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "apps/cli/messages.h"
#include "apps/top/live_history.h"
#include "apps/top/top_table.h"
#include "apps/top/top_view.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/system.h"
#include "read/formats/formats.h"
#include "read/profile/account_text.h"

namespace skewless::cli {
namespace {

// The newest of what has come through a pipe.
class OutputTail {
 public:
  explicit OutputTail(int pipe) : pipe_(pipe) {}
  OutputTail(const OutputTail&) = delete;
  // Writes it to stderr.
  ~OutputTail() {
    read_some();
    if (was_cut_) text_.replace(0, text_.find('\n') + 1, "skewless: earlier output of the command is left out.\n");
    static_cast<void>(write_all(STDERR_FILENO, text_));
  }

  void read_some() {
    std::array<char, kKept> block;
    const ssize_t got = read(pipe_, block.data(), block.size());
    text_.append(block.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    if (text_.size() <= 2 * kKept) return;
    text_.erase(0, text_.size() - kKept);
    was_cut_ = true;
  }
  std::string last_line() const {
    const std::string_view text = std::string_view(text_).substr(0, text_.find_last_not_of("\r\n") + 1);
    return std::string(text.substr(text.find_last_of("\r\n") + 1));
  }

 private:
  static constexpr std::size_t kKept = 64 * kKiB;
  int pipe_;
  std::string text_;
  bool was_cut_ = false;
};

Fd listen_for_stops() {
  const sigset_t stops = signal_set({SIGINT, SIGTERM, SIGHUP, SIGQUIT});
  sigprocmask(SIG_BLOCK, &stops, nullptr);
  return Fd(check(signalfd(-1, &stops, SFD_CLOEXEC), "listen for signals"));
}

void draw(TopView& view) { Screen::draw(view.lines(Screen::rows(), Screen::columns())); }

void save_history(const session::LiveHistory& history, TopView& view, std::vector<std::string>& saved) {
  view.tell("saving...");
  draw(view);
  try {
    const auto [path, length] = history.save("top.skl");
    view.tell(fmt::format("saved the last {} as {}", profile::duration_text(static_cast<double>(length)), path));
    saved.push_back(path);
  } catch (const Error& error) {
    view.tell(error.what());
  }
}

// False once the user quits.
bool handle_keys(const session::LiveHistory& history, TopView& view, std::vector<std::string>& saved) {
  while (const std::optional<int> pressed = Screen::next_key()) {
    const TopView::Action action = view.press(*pressed);
    if (action == TopView::Action::quit) return false;
    if (action == TopView::Action::save) save_history(history, view, saved);
  }
  return true;
}

}  // namespace

bool TopTerminal::is_available() {
  const char* name = std::getenv("TERM");
  return tcgetpgrp(STDOUT_FILENO) == getpgrp() && name != nullptr && std::string_view(name) != "dumb";
}

TopTerminal::TopTerminal() : keyboard_(check(open("/dev/tty", O_RDWR | O_CLOEXEC), "open the terminal")) {
  tcgetattr(keyboard_.get(), &modes_);
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  diverted_ = Fd(ends[0]);
  diverting_ = Fd(ends[1]);
  fcntl(diverted_.get(), F_SETFL, O_NONBLOCK);
}

void TopTerminal::divert_streams() {
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  for (int stream = 0; Fd & kept : streams_) {
    if (isatty(stream) != 0) {
      kept = Fd(check(fcntl(stream, F_DUPFD_CLOEXEC, 3), "keep the terminal open"));
      dup2(stream == STDIN_FILENO ? nothing.get() : diverting_.get(), stream);
    }
    ++stream;
  }
}

// The collector has privilege, and so reads no terminfo file. These leave the keypad mode and the alternate screen,
// and show the cursor, on every terminal that has them.
void TopTerminal::leave_screen() const {
  static_cast<void>(write_all(keyboard_.get(), "\033[m\033[?1l\033>\033[?1049l\033[?25h"));
}

TopTerminal::~TopTerminal() {
  if (tcgetpgrp(keyboard_.get()) == getpgrp()) tcsetattr(keyboard_.get(), TCSANOW, &modes_);
  for (int stream = 0; const Fd& kept : streams_) {
    if (kept) dup2(kept.get(), stream);
    ++stream;
  }
  const OutputTail rest(diverted_.get());
}

void TopTerminal::run_viewer(Fd channel, symbols::SymbolizeOptions options, analysis::By order, std::size_t last_rows) {
  // A command that writes without pause must not have the screen drawn without pause.
  constexpr Nanos kOutputRedraw = 250 * kMillisecond;
  const Fd stops = listen_for_stops();
  TopView view(order);
  options.warn = [&](std::string_view text) { view.tell(std::string(text)); };
  session::LiveHistory history(std::move(channel), std::move(options));
  std::shared_ptr<const profile::Profile> last;
  std::vector<std::string> saved;
  {
    OutputTail output(diverted_.get());
    std::optional<Screen> screen;  // from the first interval on, so that a capture that cannot start draws nothing
    for (Nanos drawn = 0; !history.has_ended();) {
      std::array<pollfd, 4> fds{{{stops.get(), POLLIN},
                                 {screen ? keyboard_.get() : -1, POLLIN},
                                 {history.fd(), POLLIN},
                                 {diverted_.get(), POLLIN}}};
      const int ready = poll(fds.data(), fds.size(), -1);
      if (fds[0].revents != 0 || (fds[1].revents & (POLLHUP | POLLERR)) != 0) break;
      if (fds[3].revents != 0) {
        output.read_some();
        if (ready == 1 && now() - drawn < kOutputRedraw) continue;
        view.tell(output.last_line());
      }
      if (std::shared_ptr<const profile::Profile> profile = fds[2].revents != 0 ? history.receive() : nullptr) {
        // The last interval may be too short to tell anything.
        if (!last || 2 * profile->account.duration() > last->account.duration()) last = profile;
        view.show(profile);
        if (!screen) screen.emplace(dup(keyboard_.get()));
      }
      if (!screen) continue;
      if (!handle_keys(history, view, saved)) break;
      draw(view);
      drawn = now();
    }
  }
  if (last && history.has_ended()) print_interval(*last, view.order(), last_rows);
  for (const std::string& path : saved)
    say("saved " + path + ": " + formats::how_to_open(path, formats::Format::recording));
}

}  // namespace skewless::cli
