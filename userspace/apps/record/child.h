// The processes of a session.
#pragma once

#include <functional>
#include <optional>

#include "apps/record/observer.h"

namespace skewless::session {

// Runs `work` in a fork that has no kernel object. What it throws becomes a notice.
Pid run_in_child(Observer& observer, const std::function<void()>& work);
// Likewise, and without privilege.
Pid run_unprivileged(Observer& observer, const std::function<void()>& work);

// Whether such a child has succeeded, or nothing while it runs. `job` completes "the process that was ...".
std::optional<bool> reap(Pid child, std::string_view job, Observer& observer);

}  // namespace skewless::session
