// The socket between a collector and the unprivileged process that shows its intervals as they come.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/base/fd.h"
#include "core/recording/records.h"

namespace skewless::session {

// Every message is a list of descriptors, each with one of these.
struct Attachment {
  enum class Kind : std::uint32_t {
    recording,  // of one interval. Its files have come before it
    file,       // a module's
    root,       // the root directory of the process that mapped a module
  };
  Kind kind{};
  recording::ModuleId module = 0;
};

inline constexpr std::size_t kMostAttachments = 200;

// The collector's end, and the viewer's.
std::pair<Fd, Fd> open_live_channel();

// Never waits. False if the viewer has fallen behind or is gone.
bool send_attachments(int channel, std::span<const std::pair<Attachment, int>> attachments);

// Waits for one message. Nothing once the collector has closed its end.
std::optional<std::vector<std::pair<Attachment, Fd>>> receive_attachments(int channel);

}  // namespace skewless::session
