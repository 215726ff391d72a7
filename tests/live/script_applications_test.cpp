// Web applications under their usual servers and settings, each with one slow line.
#include <doctest/doctest.h>

#include <algorithm>

#include "support/recorder.h"

namespace skewless::test::script_applications_test {
namespace {

struct Application {
  std::string file;
  std::string server;                // listens at `socket`
  std::string request;               // prints the page
  std::vector<std::string> callers;  // some of those of the slow function, and then that
};

std::string path_of(const std::string& name) { return source_path("tests/workloads/applications/" + name); }

const std::string kCurl = "curl -sf --unix-socket socket http://localhost/orders";

void check_application(const TempDir& folder, const Application& application) {
  const Background server("exec " + application.server, folder.path());
  wait_until([&] { return holds(run(application.request, folder.path()).out, "<li>customer-1</li>"); });
  BackgroundRecord recorder(folder, fmt::format("-p {}", server.pid()));
  must(fmt::format("for _ in $(seq 300); do {} >/dev/null; done", application.request), folder.path());
  recorder.signal(SIGINT);
  const Outcome outcome = recorder.wait();
  REQUIRE(outcome.status == 0);
  const Recorded recorded = open_recording(folder / "profile.skl");
  INFO(outcome.err, recorded.stacks.text());

  CHECK(recorded.stacks.share_complete() >= 0.99);
  REQUIRE(recorded.report["scripts"].Size() == 1);
  const auto& walks = recorded.report["scripts"][0];
  CHECK(walks["complete"].GetDouble() >= 0.99 * walks["total"].GetDouble());
  const Stacks slow = recorded.stacks.through(application.callers.back());
  CHECK(slow.count() > recorded.stacks.count() / 4);
  CHECK(slow.share([&](const FoldedStack& stack) { return stack.has_in_order(application.callers); }) == 1);

  const std::string source = slurp(path_of(application.file));
  const auto line = std::ranges::count(source.substr(0, source.find(" slow\n")), '\n') + 1;
  CHECK(holds(outcome.err, application.callers.back()));
  CHECK(holds(outcome.err, fmt::format("{}:{}", application.file, line)));
  CHECK(!holds(outcome.err, "--jit"));
}

TEST_CASE("applications: Sinatra under Puma, with YJIT and jemalloc" * doctest::test_suite("full")) {
  need("puma ruby-sinatra libjemalloc2 curl");
  check_application(TempDir(), {"config.ru",
                                "env LD_PRELOAD=libjemalloc.so.2 RUBY_YJIT_ENABLE=1 /usr/bin/puma -e production -w 2 "
                                "-t 3:3 --preload -b unix://socket " +
                                    path_of("config.ru"),
                                kCurl,
                                {"Puma::Server#process_client", "Sinatra::Base#call!", "Orders.repeated"}});
}

TEST_CASE("applications: Slim and Twig under PHP-FPM, with opcache" * doctest::test_suite("full")) {
  need("php-fpm libfcgi-bin php-slim php-twig");
  std::string jit;
  SUBCASE("without its JIT") { jit = "off"; }
  SUBCASE("with it") { jit = "tracing"; }
  const TempDir folder;
  spit(folder / "fpm.conf",
       fmt::format("[global]\nerror_log=/dev/stderr\n[www]\nlisten={}\npm=static\npm.max_children=2\n",
                   folder / "socket"));
  check_application(folder,
                    {"shop.php",
                     "/usr/sbin/php-fpm[0-9]* -F -R -y fpm.conf -d opcache.file_update_protection=0 "
                     "-d opcache.validate_timestamps=0 -d opcache.jit_buffer_size=64M -d opcache.jit=" +
                         jit,
                     fmt::format("SCRIPT_FILENAME={} SCRIPT_NAME=/shop.php REQUEST_URI=/orders REQUEST_METHOD=GET "
                                 "cgi-fcgi -bind -connect socket",
                                 path_of("shop.php")),
                     {"{main}", "Slim\\App::run", "Slim\\Route::run", "Orders::repeated"}});
}

TEST_CASE("applications: Flask under gunicorn" * doctest::test_suite("full")) {
  need("gunicorn python3-flask curl");
  check_application(
      TempDir(),
      {"shop.py",
       fmt::format("/usr/bin/python3 -B -m gunicorn -w 2 --threads 3 -b unix:socket --pythonpath {} shop:app",
                   path_of("")),
       kCurl,
       {"ThreadWorker.handle", "Flask.wsgi_app", "list_orders", "repeated"}});
}

}  // namespace
}  // namespace skewless::test::script_applications_test
