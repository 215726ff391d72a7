#include "cli/doctor_sample.h"

#include <sys/wait.h>

#include <filesystem>

#include "base/command.h"
#include "base/files.h"
#include "profile/account_text.h"

namespace skewless::cli::doctor {

using kernel::Finding;
using kernel::Verdict;

namespace {

constexpr const char* kShellLoop = "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done";

// The invoking user's, since `record` writes with that user's rights.
struct Scratch {
  std::string path = std::filesystem::temp_directory_path() / "skewless-XXXXXX";

  Scratch() {
    const ActAs as_user(invoking_user());
    if (mkdtemp(path.data()) == nullptr)
      fail("cannot create {}: {}. Set TMPDIR to a folder that you may write to.", path, reason(errno));
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

// Gives what it said last if it fails.
std::optional<std::string> run_record(const std::string& recording) {
  const Fd messages(check(memfd_create("messages", MFD_CLOEXEC), "create a file in memory"));
  const Pid child = fork();
  if (child == 0) {
    dup2(messages.get(), STDERR_FILENO);
    execl("/proc/self/exe", "skewless", "record", "-o", recording.c_str(), "--", "/bin/sh", "-c", kShellLoop, nullptr);
    _exit(kExitNotExecutable);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return fmt::format("cannot run record: {}.", reason(errno));
  if (status == 0) return std::nullopt;
  constexpr std::string_view kPrefix = "skewless: ";
  const std::string said = read_at(messages.get(), 0, 64 * kKiB);
  const std::size_t last = said.rfind(kPrefix);
  if (last == std::string::npos)
    return fmt::format("record ended with status {}. Run it yourself to see more.", shell_status(status));
  return said.substr(last + kPrefix.size(), said.find('\n', last) - last - kPrefix.size());
}

Finding judge(const profile::Account& account) {
  const profile::SampleCounts& samples = account.samples;
  if (samples.recorded == 0)
    return {"sample", Verdict::failure,
            "a busy process got no sample, so the CPU clock does not fire here. Use a real kernel or a full virtual "
            "machine."};
  const std::string text =
      fmt::format("{} samples of a shell, {} with whole stacks, {} lost, about {} each", samples.recorded,
                  profile::percent_text(samples.complete, samples.recorded), samples.lost,
                  profile::duration_text(account.overhead.per_sample_us * kMicrosecond));
  if (samples.complete * 10 >= samples.recorded * 9 && samples.lost == 0) return {"sample", Verdict::ok, text};
  return {"sample", Verdict::warning, text + ". 'skewless report' on a recording of your own gives the reasons."};
}

}  // namespace

Finding take_sample() {
  try {
    const Scratch scratch;
    const std::string recording = scratch.path + "/doctor.skl";
    const auto failure = run_record(recording);
    drop_privileges();
    return failure ? Finding{"sample", Verdict::failure, *failure} : judge(profile::load_account(recording));
  } catch (const std::exception& error) {
    return {"sample", Verdict::failure, error.what()};
  }
}

}  // namespace skewless::cli::doctor
