#include "apps/cli/view.h"

#include <sys/random.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <iostream>

#include "apps/cli/inputs.h"
#include "apps/cli/messages.h"
#include "apps/cli/option_values.h"
#include "apps/share/browser.h"
#include "apps/share/http.h"
#include "core/base/files.h"
#include "core/base/json_check.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "read/formats/formats.h"

namespace skewless::cli {
namespace {

constexpr const char* kPublicProfiler = "https://profiler.firefox.com";
constexpr std::uint64_t kJsonThatFails = 500'000'000;
constexpr std::uint64_t kMaxExportBytes = 2 * kGiB;

struct Request {
  std::vector<std::string> paths;
  std::string profiler_url;
  int port = 0;
  bool open = true;
  ReadOptions load;
  bool changes_profile = false;  // which only a recording allows
};

share::Url profiler_at(const std::string& text) {
  const auto url = share::http().parse_url(text.empty() ? kPublicProfiler : text);
  if (!url || !url->user.empty())
    fail_usage("'{}' is not the address of a Firefox Profiler. Write it like http://localhost:4242.", text);
  return *url;
}

std::string read_export(int fd, const std::string& path, bool changes_profile) {
  if (changes_profile)
    fail_usage("{} is already exported, and cannot be filtered or symbolized. View its recording instead.", path);
  if (file_size(fd) > kMaxExportBytes)
    fail("{} is far too large for the Firefox Profiler. View a part of its recording, with --from and --to.", path);
  const std::optional<std::uint64_t> json_bytes = checked_json_bytes(fd);
  if (!json_bytes) fail("{} is cut short, damaged or not JSON. Copy or export it again, or view its recording.", path);
  if (*json_bytes > kJsonThatFails * 4 / 5)
    say(
        fmt::format("{} holds {} MB of JSON, and the Firefox Profiler fails near 500 MB. View a part of its recording, "
                    "with --from, --to, --pid or --merge.",
                    path, *json_bytes / 1'000'000));
  return read_at(fd, 0, file_size(fd));
}

std::string gecko_bytes(const Fd& file, Inputs& inputs, Request request) {
  const std::string& path = request.paths.front();
  for (const char* other : {".html", ".folded", ".pb.gz", ".svg", ".speedscope.json"})
    if (path.ends_with(other))
      fail_usage("view takes a recording or a Firefox Profiler .json or .json.gz, and {} is none of them.", path);
  const std::string start = read_at(file.get(), 0, 2);
  if (start == "\x1f\x8b" || start.starts_with('{')) return read_export(file.get(), path, request.changes_profile);

  request.load.resymbolize = std::max(request.load.resymbolize, symbols::Resymbolize::unnamed);
  const profile::Profile profile = inputs.load(request.load);
  show_status("skewless: converting for the Firefox Profiler");
  std::string bytes;
  const std::string warning =
      formats::write(profile, formats::Format::gecko_gzip, [&](std::string_view part) { bytes += part; });
  show_status("");
  if (!warning.empty()) say(warning);
  return bytes;
}

std::string unguessable_path() {
  std::array<char, 16> random{};
  check(getrandom(random.data(), random.size(), 0), "get random bytes");
  return "/" + to_hex({random.data(), random.size()}) + "/profile";
}

int view(const Request& request) {
  const Environment environment = environment_for(invoking_user());
  const share::Url profiler = profiler_at(request.profiler_url);
  std::error_code error;
  const bool is_one_file = request.paths.size() == 1 && !std::filesystem::is_directory(request.paths.front(), error);
  const Fd file = is_one_file ? profile::open_recording(request.paths.front()) : Fd();
  Inputs inputs(request.paths);
  drop_privileges();
  const std::string bytes = gecko_bytes(file, inputs, request);

  const sigset_t stops = signal_set({SIGINT, SIGTERM});
  sigprocmask(SIG_SETMASK, &stops, nullptr);  // before the server's threads, which inherit it
  // Every user can read the address in the command line of a browser that we start. Until then, only ours knows it.
  std::atomic<int> exposed_port = 0;
  const auto admits = [&](int client_port) {
    if (exposed_port == 0) return true;
    const std::optional<uid_t> owner = share::owner_of_connection(client_port, exposed_port);
    if (owner == getuid() || owner == 0U) return true;
    say("refused a request that no program of yours has made. To view the profile as another user, give --no-open.");
    return false;
  };
  const share::Site site{.port = request.port,
                         .path = unguessable_path(),
                         .bytes = bytes,
                         .reader_origin = profiler.origin,
                         .admits = admits};
  const share::Serving serving = share::http().serve(site);
  if (serving.port == 0) fail("cannot listen on 127.0.0.1:{}: {}. Choose another --port.", request.port, reason(errno));

  const std::string file_url = fmt::format("http://127.0.0.1:{}{}", serving.port, site.path);
  const std::string page =
      fmt::format("{}{}/from-url/{}", profiler.origin, profiler.path, share::http().percent_encoded(file_url));
  say(fmt::format("serving {} at {} until Ctrl-C.", inputs.name(), file_url));
  exposed_port = serving.port;
  if (request.open && share::open_in_browser(page, environment)) {
    say("opening this address in your browser:");
  } else {
    exposed_port = 0;
    const utsname system = this_machine();
    const std::string login = environment.contains("USER") ? environment.at("USER") + "@" : "";
    say(fmt::format("if your browser is on another machine, first run there: ssh -N -L {0}:127.0.0.1:{0} {1}{2}",
                    serving.port, login, system.nodename));
    say("open this address:");
  }
  std::cout << page << std::endl;
  int signal = 0;
  sigwait(&stops, &signal);
  return 0;
}

int port_number(const std::string& text) { return static_cast<int>(values::count_within(text, 0, UINT16_MAX)); }

void describe(po::options_description& options) {
  auto add = options.add_options();
  add("profiler-url", values::text("URL"), "a self-hosted Firefox Profiler (default: https://profiler.firefox.com)");
  add("port", values::one<port_number>("PORT"), "serve on this port of 127.0.0.1 (default: any free one)");
  add("no-open", "print the address, and start no browser");
  describe_command_lines(options);
  describe_filters(options);
}

int run(const Arguments& arguments) {
  if (arguments.operands.empty() || !arguments.command.empty())
    fail_usage("view takes one exported file, or recordings and folders. See 'skewless view --help'.");
  const std::size_t own_options =
      arguments.options.count("profiler-url") + arguments.options.count("port") + arguments.options.count("no-open");
  return view({.paths = arguments.operands,
               .profiler_url = arguments.get<std::string>("profiler-url"),
               .port = values::given<port_number>(arguments, "port").value_or(0),
               .open = !arguments.has("no-open"),
               .load = load_options(arguments),
               .changes_profile = arguments.options.size() > own_options});
}

const Registration registration({
    .name = "view",
    .summary = "open a profile in the Firefox Profiler",
    .usage = "FILE|FOLDER... [OPTION...]",
    .examples = "  skewless view profile.skl\n"
                "  skewless view profile.skl --merge --from 1 --to 2.5\n"
                "  skewless view profile.json.gz --port 8123 --no-open\n",
    .describe = describe,
    .run = run,
});

}  // namespace

void check_profiler_url(const std::string& profiler_url) { profiler_at(profiler_url); }

int view_file(const std::string& path, const std::string& profiler_url, bool command_lines) {
  Request request{.paths = {path}, .profiler_url = profiler_url};
  request.load.command_lines = command_lines;
  return view(request);
}

}  // namespace skewless::cli
