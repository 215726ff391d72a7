#include "support/scripted.h"

#include "support/shell.h"

namespace skewless::test {

recording::Capture ScriptedRecording::usual_capture() {
  return {.cpu_count = 2, .target = "app", .frequency = 1000, .start = kStart, .start_unix = 1'700'000'000 * kSecond};
}

ScriptedRecording::ScriptedRecording(const recording::Capture& capture) : period_(capture.period()) {
  add(capture);
  begin_segment();
}

void ScriptedRecording::begin_segment() {
  nodes_ = 0;
  add(recording::Segment{});
  add(recording::Process{.id = 1, .pid = 100, .name = "app"});
  add(recording::Thread{.id = 1, .process = 1, .tid = 100, .name = "app"});
  add(recording::Module{.id = 1, .path = "/nowhere/app", .build_id = "\x01\x23\x45\x67\x89\xab\xcd\xef ghijklm"});
}

recording::StackId ScriptedRecording::push(recording::StackId caller, recording::ModuleId module,
                                           std::uint64_t offset) {
  add(recording::Frame{module, offset});
  add(recording::StackNode{caller, ++nodes_});
  return nodes_;
}

recording::StackId ScriptedRecording::stack(const std::vector<std::string>& functions, recording::StackId caller,
                                            recording::ModuleId module) {
  for (const std::string& function : functions)
    caller = push(caller, module, offsets_.try_emplace({module, function}, 0x10000 + offsets_.size()).first->second);
  return caller;
}

void ScriptedRecording::samples(int count, recording::Sample sample) {
  if (sample.time == 0) sample.time = next_time_;
  if (sample.thread == 0) sample.thread = 1;
  for (int i = 0; i < count; ++i, sample.time += sample.periods * period_) writer_.add(sample);
  next_time_ = std::max(next_time_, sample.time);
}

void ScriptedRecording::save(const std::string& path, bool finished, std::int64_t taken) {
  if (finished) add(recording::End{next_time_, taken});
  for (const auto& [key, offset] : offsets_) add(recording::Name{key.first, offset, {}, {{key.second}}});
  writer_.flush();
  spit(path, bytes_);
}

void ScriptedRecording::save_whole_run(const std::string& path) {
  add(recording::Process{.id = 1, .pid = 100, .name = "app", .end = next_time_});
  save(path);
}

}  // namespace skewless::test
