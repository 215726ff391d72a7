#include "read/symbols/sandbox.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/prctl.h>

#include <memory>

#include "core/base/files.h"
#include "core/base/system.h"
#include "core/base/user.h"

namespace skewless::symbols {
namespace {

constexpr std::uint64_t kMostExtraMemory = 4 * kGiB;
constexpr uid_t kNobody = 65534;

void limit_resources() {
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  // The limit counts what we inherited, which under a sanitizer is terabytes. Mapped files do not count.
  unsigned long data_pages = 0;
  std::sscanf(read_file("/proc/self/statm").value_or("").c_str(), "%*u %*u %*u %*u %*u %lu", &data_pages);
  rlimit memory = limit_of(RLIMIT_DATA);
  memory.rlim_cur =
      std::min<rlim_t>(memory.rlim_cur, data_pages * static_cast<rlim_t>(getpagesize()) + kMostExtraMemory);
  setrlimit(RLIMIT_DATA, &memory);
}

// Gives 0, or a negative errno. Other calls fail and do not kill, since the C library tries some that it can do
// without.
int filter_system_calls() {
  const std::unique_ptr<void, void (*)(void*)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)), seccomp_release);
  if (!filter) return -ENOSYS;
  seccomp_attr_set(filter.get(), SCMP_FLTATR_API_SYSRAWRC, 1);
  const auto allow = [&](int call, auto... conditions) {
    seccomp_rule_add(filter.get(), SCMP_ACT_ALLOW, call, sizeof...(conditions), conditions...);
  };
  for (const int call :
       {SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(lseek), SCMP_SYS(fstat), SCMP_SYS(dup), SCMP_SYS(close),
        SCMP_SYS(recvmsg), SCMP_SYS(sendmsg), SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mremap), SCMP_SYS(munmap),
        SCMP_SYS(mprotect), SCMP_SYS(madvise), SCMP_SYS(futex), SCMP_SYS(sysinfo), SCMP_SYS(clock_gettime),
        SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall), SCMP_SYS(exit_group),
        // The sanitizers need these.
        SCMP_SYS(sigaltstack), SCMP_SYS(pipe), SCMP_SYS(pipe2), SCMP_SYS(write)})
    allow(call);
  for (const scmp_datum_t command : {scmp_datum_t{F_GETFD}, scmp_datum_t{F_GETFL}})
    allow(SCMP_SYS(fcntl), scmp_arg_cmp{1, SCMP_CMP_EQ, command});
  // This is the C library's fstat.
  allow(SCMP_SYS(newfstatat), scmp_arg_cmp{3, SCMP_CMP_EQ, AT_EMPTY_PATH});
  return seccomp_load(filter.get());
}

}  // namespace

std::string enter_sandbox() {
  limit_resources();
  try {
    if (geteuid() == 0) become({.uid = kNobody, .gid = kNobody});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a container may have no other user, and the filter holds
  }
  drop_capabilities();
  // Its memory is a copy of ours. A change of user resets both of these.
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int error = -filter_system_calls();
  if (error != 0 && geteuid() == 0)
    fail_to("give up root for reading symbols", error, "Read the recording as another user.");
  return error != 0 ? reason(error) : "";
}

}  // namespace skewless::symbols
