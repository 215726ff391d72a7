#include "apps/cli/doctor.h"

#include <sys/wait.h>

#include <filesystem>

#include "core/base/command.h"
#include "core/base/files.h"
#include "read/profile/account_text.h"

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

// The verifier's last words on the first program that it rejected.
std::string end_of_verifier_log(int messages) {
  constexpr std::size_t kShownBytes = 2 * kKiB;
  const std::string log = read_at(messages, 0, std::min(file_size(messages), 64 * kMiB));
  const std::size_t end = log.find("-- END PROG LOAD LOG --");
  return end == std::string::npos ? "" : log.substr(end - std::min(end, kShownBytes), std::min(end, kShownBytes));
}

// Gives what it said last if it fails.
std::optional<std::string> run_record(const Trial& trial, const std::string& recording, int messages) {
  std::vector<const char*> words{"skewless", "record", "-o", recording.c_str()};
  for (const std::string& option : trial.options) words.push_back(option.c_str());
  words.insert(words.end(), {"--", "/bin/sh", "-c", kShellLoop, nullptr});
  const Pid child = fork();
  if (child == 0) {
    dup2(messages, STDERR_FILENO);
    if (trial.is_optional) setenv("SKEWLESS_BPF_LOG", "1", 1);
    execv("/proc/self/exe", const_cast<char* const*>(words.data()));
    _exit(kExitNotExecutable);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return fmt::format("cannot run record: {}.", reason(errno));
  if (status == 0) return std::nullopt;
  constexpr std::string_view kPrefix = "skewless: ";
  const std::uint64_t size = file_size(messages);
  const std::string said = read_at(messages, size - std::min(size, 64 * kKiB), 64 * kKiB);
  const std::size_t last = said.rfind(kPrefix);
  if (last == std::string::npos)
    return fmt::format("record ended with status {}. Run it yourself to see more.", shell_status(status));
  return said.substr(last + kPrefix.size(), said.find('\n', last) - last - kPrefix.size());
}

Finding judge(const std::string& topic, const profile::Account& account) {
  const profile::SampleCounts& samples = account.samples;
  if (samples.recorded == 0)
    return {topic, Verdict::failure,
            "a busy process got no sample, so the CPU clock does not fire here. Use a real kernel or a full virtual "
            "machine."};
  const std::string text =
      fmt::format("{} samples of a shell, {} with complete stacks, {} lost, about {} each", samples.recorded,
                  profile::percent_text(samples.complete, samples.recorded), samples.lost,
                  profile::duration_text(account.overhead.per_sample_us * kMicrosecond));
  if (samples.complete * 10 >= samples.recorded * 9 && samples.lost == 0) return {topic, Verdict::ok, text};
  return {topic, Verdict::warning, text + ". 'skewless report' on a recording of your own gives the reasons."};
}

}  // namespace

std::vector<Finding> take_samples(const std::vector<Trial>& trials) {
  std::vector<Finding> findings;
  try {
    const Scratch scratch;
    const auto recording_of = [&](std::size_t trial) { return fmt::format("{}/{}.skl", scratch.path, trial); };
    for (const Trial& trial : trials) {
      const Fd messages(check(memfd_create("messages", MFD_CLOEXEC), "create a file in memory"));
      const auto failure = run_record(trial, recording_of(findings.size()), messages.get());
      const Verdict verdict = !failure ? Verdict::ok : (trial.is_optional ? Verdict::warning : Verdict::failure);
      findings.push_back({trial.topic, verdict, failure.value_or(""), end_of_verifier_log(messages.get())});
    }
    drop_privileges();
    for (std::size_t i = 0; i < findings.size(); ++i) {
      if (findings[i].verdict != Verdict::ok) continue;
      Finding judged = judge(trials[i].topic, profile::load_account(recording_of(i)));
      judged.log = std::move(findings[i].log);
      findings[i] = std::move(judged);
    }
  } catch (const std::exception& error) {
    return {{"sample", Verdict::failure, error.what()}};
  }
  return findings;
}

}  // namespace skewless::cli::doctor
