#include "apps/top/live_feed.h"

#include <sys/wait.h>

#include <algorithm>

#include "apps/record/child.h"
#include "apps/top/live_channel.h"
#include "core/base/system.h"

namespace skewless::session {

LiveFeed::LiveFeed(Observer& observer, const std::function<void(Fd channel)>& viewer) {
  std::pair<Fd, Fd> ends = open_live_channel();
  viewer_ = run_unprivileged(observer, [&] {
    ends.first = Fd();
    raise_limit(RLIMIT_NOFILE);  // it holds every sampled file open
    viewer(std::move(ends.second));
  });
  channel_ = std::move(ends.first);
}

int LiveFeed::close() {
  channel_ = Fd();
  if (!viewer_status_) TEMP_FAILURE_RETRY(waitpid(viewer_, &viewer_status_.emplace(), 0));
  return *viewer_status_;
}

void LiveFeed::take_numbered(pipeline::RecordingFile& recording, profile::TimeSpan) {
  std::vector<std::pair<Attachment, int>> attachments;
  std::set<recording::ModuleId> held;
  for (const auto& [id, mapped] : recording.held()) {
    held.insert(id);
    if (sent_.contains(id)) continue;
    if (mapped->fd) attachments.push_back({{Attachment::Kind::file, id}, mapped->fd.get()});
    if (mapped->origin.root) attachments.push_back({{Attachment::Kind::root, id}, mapped->origin.root_fd()});
  }
  attachments.push_back({{Attachment::Kind::recording}, recording.file().fd()});
  for (std::span rest(attachments); !rest.empty();) {
    const std::size_t count = std::min(rest.size(), kMostAttachments);
    if (!send_attachments(channel_.get(), rest.first(count))) return;
    rest = rest.subspan(count);
  }
  sent_ = std::move(held);
}

Outputs::Backlog LiveFeed::backlog(bool) {
  if (int status = 0; !viewer_status_ && waitpid(viewer_, &status, WNOHANG) != 0) viewer_status_ = status;
  return {.closed = viewer_status_.has_value()};
}

}  // namespace skewless::session
