// The files that Debian's libraries expect of the system, and that other systems lack or keep elsewhere.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>

#include "core/base/files.h"

extern "C" {

extern const char skewless_locale_start[], skewless_locale_end[], skewless_terminals_start[], skewless_terminals_end[];

int __real___open_nocancel(const char* path, int flags, mode_t mode);
void* __real_newterm(const char* type, FILE* output, FILE* input);

// `top` needs a UTF-8 locale. glibc loads one only from a folder, and a root may have no place to make one.
int __wrap___open_nocancel(const char* path, int flags, mode_t mode) {
  if (std::string_view(path) != SKEWLESS_LOCALE) return __real___open_nocancel(path, flags, mode);
  const int file = memfd_create("locale", MFD_CLOEXEC);
  static_cast<void>(skewless::write_all(file, {skewless_locale_start, skewless_locale_end}));
  return file;
}

// The host's description of the terminal comes first. ncurses also takes one from the value of TERMINFO.
void* __wrap_newterm(const char* type, FILE* output, FILE* input) {
  void* screen = __real_newterm(type, output, input);
  const char* wanted = std::getenv("TERM");
  std::istringstream carried(std::string(skewless_terminals_start, skewless_terminals_end));
  for (std::string name, description; screen == nullptr && wanted != nullptr && carried >> name >> description;) {
    if (name != wanted) continue;
    setenv("TERMINFO", description.c_str(), 1);
    screen = __real_newterm(type, output, input);
    unsetenv("TERMINFO");
  }
  return screen;
}

// The host's certificate authorities, unless SSL_CERT_FILE names others. A copy of our own would grow old.
const char* __wrap_X509_get_default_cert_file() {
  for (const char* bundle :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"})
    if (access(bundle, R_OK) == 0) return bundle;
  return "/etc/ssl/cert.pem";
}

}  // extern "C"
