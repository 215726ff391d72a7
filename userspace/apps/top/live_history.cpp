#include "apps/top/live_history.h"

#include <set>

#include "apps/record/numbered_files.h"
#include "apps/top/live_channel.h"
#include "core/base/files.h"
#include "core/base/output_file.h"
#include "core/recording/reader.h"
#include "core/recording/writer.h"
#include "read/profile/load.h"

namespace skewless::session {
namespace {

constexpr Nanos kHistoryLength = 60 * kSecond;
constexpr std::uint64_t kMostHistoryBytes = 64 * kMiB;
constexpr std::size_t kMostCachedNames = 30000;

// Joins recordings of consecutive intervals, and leaves out the symbols of files, which are to be looked up again.
class IntervalJoiner {
 public:
  explicit IntervalJoiner(OutputFile& file) : writer_([&file](std::string_view chunk) { file.write(chunk); }) {
    file.write(recording::file_header());
  }

  void operator()(const recording::Capture& capture) {
    if (end_ == 0) writer_.add(capture);
    if (end_ != 0 && end_ < capture.start) writer_.add(recording::Pause{end_, capture.start});  // some were dropped
  }
  void operator()(const recording::End& end) { end_ = end.time; }
  void operator()(const recording::Module& module) {
    if (module.kind == recording::ModuleKind::file || module.kind == recording::ModuleKind::vdso)
      files_.insert(module.id);
    writer_.add(module);
  }
  void operator()(const recording::Name& name) {
    if (!files_.contains(name.module)) writer_.add(name);
  }
  void operator()(const recording::Notice& notice) {
    if (notices_.insert(notice.text).second) writer_.add(notice);
  }
  void operator()(const auto& record) { writer_.add(record); }

  void finish() {
    writer_.add(recording::End{end_});
    writer_.flush();
  }

 private:
  recording::Writer writer_;
  Nanos end_ = 0;
  std::set<recording::ModuleId> files_;
  std::set<std::string> notices_;
};

}  // namespace

LiveHistory::LiveHistory(Fd channel, symbols::SymbolizeOptions options)
    : channel_(std::move(channel)), options_(std::move(options)) {
  options_.held = [this](recording::ModuleId id) {
    const auto found = files_.find(id);
    return found == files_.end() ? symbols::HeldFile{}
                                 : symbols::HeldFile{found->second.file.get(), found->second.root.get()};
  };
  // A download would hold up the display.
  unsetenv("DEBUGINFOD_URLS");
}

std::unique_ptr<profile::Profile> LiveHistory::receive() {
  auto attachments = receive_attachments(channel_.get());
  if (!attachments) {
    channel_ = Fd();
    return nullptr;
  }
  for (auto& [attachment, fd] : *attachments) {
    if (attachment.kind == Attachment::Kind::recording) return add(std::move(fd));
    ModuleFiles& files = files_[attachment.module];
    (attachment.kind == Attachment::Kind::file ? files.file : files.root) = std::move(fd);
  }
  return nullptr;
}

std::vector<recording::Record> LiveHistory::symbolize(int recording_fd) {
  if (names_.size() > kMostCachedNames) names_.clear();
  std::string chunks;
  recording::Writer writer([&](std::string_view chunk) { chunks += chunk; });
  const auto add_known = [&](const recording::Record& record) {
    const auto* frame = std::get_if<recording::Frame>(&record);
    const auto known = frame != nullptr ? names_.find({frame->module, frame->offset}) : names_.end();
    if (known != names_.end()) writer.add(known->second);
  };
  recording::read(recording_fd, "an interval", add_known, recording::Parts::without_samples);
  writer.flush();
  if (!write_all(recording_fd, chunks)) fail_to("add symbols to an interval", errno);

  symbols::SymbolizeOptions quick = options_;
  quick.source_lines = false;
  std::vector<recording::Record> found =
      symbols::find_names(recording_fd, "an interval", symbols::Resymbolize::none, quick);
  for (const recording::Record& record : found)
    if (const auto* name = std::get_if<recording::Name>(&record))
      names_.insert_or_assign({name->module, name->offset}, *name);
  return found;
}

std::unique_ptr<profile::Profile> LiveHistory::add(Fd recording) {
  auto profile = std::make_unique<profile::Profile>(profile::load(
      recording.get(), "an interval", {.timeline = false, .command_lines = true}, symbolize(recording.get())));
  const auto note_use = [&](const recording::Record& record) {
    const auto* module = std::get_if<recording::Module>(&record);
    if (module != nullptr && files_.contains(module->id)) files_[module->id].last_used = profile->end;
  };
  recording::read(recording.get(), "an interval", note_use, recording::Parts::without_samples);
  const std::uint64_t bytes = file_size(recording.get());
  intervals_.push_back({std::move(recording), profile->start, profile->end, bytes});
  bytes_ += bytes;
  forget_old();
  return profile;
}

void LiveHistory::forget_old() {
  while (intervals_.size() > 1 &&
         (intervals_.back().end - intervals_[1].start >= kHistoryLength || bytes_ > kMostHistoryBytes)) {
    bytes_ -= intervals_.front().bytes;
    intervals_.pop_front();
  }
  std::erase_if(files_, [&](const auto& entry) { return entry.second.last_used < intervals_.front().end; });
}

std::pair<std::string, Nanos> LiveHistory::save(const std::string& path) const {
  if (intervals_.empty()) fail("there is nothing to save yet.");
  const std::vector<std::uint64_t> taken = numbers_of(path);
  OutputFile file(numbered(path, taken.empty() ? 1 : taken.back() + 1));
  IntervalJoiner joiner(file);
  for (const Interval& interval : intervals_)
    recording::read(interval.recording.get(), "an interval",
                    [&](const recording::Record& record) { std::visit(joiner, record); });
  joiner.finish();
  symbols::append_names(file.fd(), options_);
  file.publish();
  return {file.path(), intervals_.back().end - intervals_.front().start};
}

}  // namespace skewless::session
