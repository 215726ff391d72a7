// A reader guesses each column's type from the first rows. So every row has every key, and no value is null.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include "core/base/json_writer.h"
#include "read/formats/sample_rows.h"
#include "read/formats/writers.h"

namespace skewless::formats {
namespace {

// The members of an object or the elements of an array, with a comma after the last too.
std::string json_parts(void (JsonWriter::*container)(const std::function<void()>&),
                       const std::function<void(JsonWriter&)>& fill) {
  std::string text;
  JsonWriter json([&](std::string_view bytes) { text += bytes; });
  (json.*container)([&] { fill(json); });
  text.back() = ',';
  return text.erase(0, 1);
}

std::string columns_of(const profile::Profile& profile, const profile::Thread& thread, const Options& options) {
  const recording::Capture& capture = profile.account.capture;
  const profile::Process& process = profile.processes[thread.process];
  std::map<std::string, std::string> labels;
  for (const std::string& key : options.label_keys) labels[key];
  for (const recording::Label& label : capture.labels) labels[label.key] = label.value;
  return json_parts(&JsonWriter::object, [&](JsonWriter& json) {
    json.field("host", capture.host);
    json.field("pid", process.pid);
    json.field("tid", thread.tid);
    json.field("process", process.name);
    json.field("thread", thread.name);
    json.field("container", process.cgroup.container_name());
    json.field("pod", process.cgroup.pod);
    json.field("namespace", process.cgroup.pod_namespace);
    json.field("systemd_unit", process.cgroup.unit);
    json.key("labels").object([&] {
      for (const auto& [key, value] : labels) json.field(key, value);
    });
    json.field("event", profile.account.event.name);
    json.field("unit", weight_unit(profile));
  });
}

class Rows {
 public:
  Rows(const profile::Profile& profile, const Sink& sink)
      : profile_(profile), sink_(sink), frames_(profile.locations.size()) {}

  void add(const std::string& columns, const SampleRow& row) {
    constexpr std::string_view kStates[] = {R"("state":"running","weight":)", R"("state":"blocked","weight":)",
                                            R"("state":"preempted","weight":)"};
    add_time(row.time_unix);
    text_ += columns;
    text_ += kStates[static_cast<std::size_t>(row.state)];
    const fmt::format_int weight(row.weight);
    text_.append(weight.data(), weight.size());
    add_stack(row.stack);
    if (text_.size() > 256 * kKiB) flush();
  }

  void flush() {
    sink_(text_);
    text_.clear();
  }

 private:
  // One location's elements of each of the three lists.
  struct Frames {
    std::string names, files, lines;
    bool is_cut = false;  // it stands for frames that are missing
  };

  const Frames& frames_at(profile::LocationId id) {
    Frames& frames = frames_[id];
    if (!frames.names.empty()) return frames;
    const std::vector<profile::SourceLine>& lines = profile_.locations[id].lines;
    const auto list = [&](const auto& value_of) {
      return json_parts(&JsonWriter::array, [&](JsonWriter& json) {
        for (const profile::SourceLine& line : lines) json.value(value_of(line));
      });
    };
    const profile::Function& first = profile_.functions[lines.front().function];
    return frames = {list([&](const auto& line) { return profile_.functions[line.function].name; }),
                     list([&](const auto& line) { return profile_.files[line.file]; }),
                     list([](const auto& line) { return line.line; }),
                     first.is_label() && first.name.starts_with("[incomplete")};
  }

  void add_time(Nanos time) {
    time = std::max<Nanos>(time, 0);
    if (std::exchange(second_, time / kSecond) != time / kSecond)
      second_text_ = fmt::format(R"({{"time":"{:%FT%T}.)", fmt::gmtime(second_));
    text_ += second_text_;
    const fmt::format_int one_and_six_digits((kSecond + time % kSecond) / kMicrosecond);
    text_.append(one_and_six_digits.data() + 1, one_and_six_digits.size() - 1);
    text_ += R"(Z",)";
  }

  void add_stack(profile::StackId stack) {
    for (path_.clear(); stack != 0; stack = profile_.stacks[stack].caller)
      path_.push_back(&frames_at(profile_.stacks[stack].location));
    text_ += !path_.empty() && path_.back()->is_cut ? R"(,"complete":false)" : R"(,"complete":true)";
    add_list(R"(,"stack":[)", &Frames::names);
    add_list(R"(,"files":[)", &Frames::files);
    add_list(R"(,"lines":[)", &Frames::lines);
    text_ += "}\n";
  }

  void add_list(std::string_view start, std::string Frames::*elements) {
    text_ += start;
    for (auto frames = path_.rbegin(); frames != path_.rend(); ++frames) text_ += (*frames)->*elements;
    if (!path_.empty()) text_.pop_back();
    text_ += ']';
  }

  const profile::Profile& profile_;
  const Sink& sink_;
  std::vector<Frames> frames_;  // by LocationId
  std::vector<const Frames*> path_;
  std::string text_;
  std::time_t second_ = -1;
  std::string second_text_;
};

}  // namespace

void write_jsonl(const profile::Profile& profile, const Options& options, const Sink& sink) {
  Rows rows(profile, sink);
  for (profile::ThreadId thread = 0; thread < profile.threads.size(); ++thread) {
    std::string columns;
    for_each_sample(profile, thread, options, [&](const SampleRow& row) {
      if (columns.empty()) columns = columns_of(profile, profile.threads[thread], options);
      rows.add(columns, row);
    });
  }
  rows.flush();
}

}  // namespace skewless::formats
