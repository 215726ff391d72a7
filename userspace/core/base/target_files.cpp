#include "core/base/target_files.h"

#include "core/base/files.h"

namespace skewless {

Fd open_as_target(const std::string& path, int root, const std::optional<User>& user) {
  try {
    const ActAs as_target(user);
    return open_regular(path, root);
  } catch (const Error&) {
    return open_regular(path, root);
  }
}

}  // namespace skewless
