// day_of_recordings FOLDER FIRST COUNT: writes those minutes of what `record --all -F 97 --every 1m` might leave on a
// busy host, from 2027-01-01 00:00 UTC on. Each has 12,000 samples of two services in containers and of five short
// jobs, with some 3,900 functions and 1,900 distinct folded stacks. From noon on the first day, one function of the
// container "shop" takes a tenth of its time.
#include <err.h>
#include <fmt/core.h>

#include <bit>
#include <fstream>
#include <random>

#include "core/base/path_tree.h"
#include "core/recording/writer.h"

namespace {

using namespace skewless;
using namespace skewless::recording;

constexpr Nanos kBootUnix = 1'798'761'000 * kSecond;
constexpr Nanos kFirstStart = 600 * kSecond;
constexpr int kSamplesInSecond = 200;
constexpr std::uint32_t kFunctions = 4000;
constexpr std::uint32_t kPlanted = kFunctions;
constexpr std::uint32_t kThreadsOfService = 8;
constexpr std::uint32_t kJobs = 5;
constexpr std::uint64_t kFunctionSize = 256;
constexpr std::array kPrograms{"shop", "stock", "job"};

class Minute {
 public:
  Minute(int number, std::ostream& file)
      : number_(number),
        start_(kFirstStart + 60 * kSecond * number),
        random_(static_cast<std::uint64_t>(number)),
        writer_([&file](std::string_view chunk) { file << chunk; }) {
    file << file_header();
  }

  void write() {
    writer_.add(Capture{.host = "web-1",
                        .cpu_count = 4,
                        .target = "all processes",
                        .frequency = 97,
                        .start = start_,
                        .start_unix = kBootUnix + start_,
                        .interrupt_cost = 2000,
                        .labels = {{"env", "prod"}}});
    writer_.add(Segment{});
    describe_tasks();
    for (Nanos second = start_; second < start_ + 60 * kSecond; second += kSecond) {
      for (int i = 0; i < kSamplesInSecond; ++i) add_sample(second + i * (kSecond / kSamplesInSecond), i);
      writer_.add(CollectorCost{second + kSecond, kMillisecond, 0, 0, 30 * kMiB});
      writer_.flush();
    }
    writer_.add(SegmentEnd{start_ + 60 * kSecond, 60 * kSamplesInSecond});
    writer_.add(End{start_ + 60 * kSecond});
    writer_.flush();
    std::ranges::sort(frames_, {}, [](const Frame& frame) { return std::pair(frame.module, frame.offset); });
    for (const Frame& frame : frames_) writer_.add(name_of(frame));
    writer_.flush();
  }

 private:
  void describe_tasks() {
    for (std::uint32_t id = 1; id <= kPrograms.size(); ++id)
      writer_.add(
          Module{.id = id, .path = fmt::format("/srv/{}", kPrograms.at(id - 1)), .build_id = std::string(20, 'b')});
    for (std::uint32_t id = 1; id <= 2 + kJobs; ++id) {
      const std::string name = kPrograms.at(std::min(id - 1, 2U));
      Process process{.id = id, .pid = static_cast<Pid>(100 * id), .name = name, .command = {name}};
      if (id <= 2) {
        process.cgroup = {.container_id = std::string(64, static_cast<char>('a' + id)), .container = name};
      } else {
        process.pid = 1000 + number_ * 10 + static_cast<Pid>(id);
        process.start = start_ + 1;
        process.end = start_ + 60 * kSecond;
      }
      writer_.add(process);
      for (std::uint32_t i = 0; i < (id <= 2 ? kThreadsOfService : 1); ++i)
        writer_.add(Thread{id * kThreadsOfService + i, id, process.pid + static_cast<Pid>(i), name, process.start,
                           process.end});
    }
  }

  StackId push(StackId caller, ModuleId module, std::uint64_t offset) {
    const auto [frame, is_new] = frame_ids_.try_emplace({module, offset}, static_cast<FrameId>(frames_.size() + 1));
    if (is_new) writer_.add(frames_.emplace_back(Frame{module, offset}));
    const PathTree::Child stack = stacks_.child(caller, frame->second);
    if (stack.is_new) writer_.add(StackNode{caller, frame->second});
    return stack.node;
  }

  void add_sample(Nanos time, int index) {
    const auto draw = static_cast<std::uint32_t>(random_() % 1000);
    const ProcessId process = draw < 550 ? 1 : draw < 970 ? 2 : 3 + draw % kJobs;
    const ModuleId module = std::min(process, 3U);
    // Most calls are a function's first, and each further one is taken an eighth as often.
    StackId stack = 0;
    std::uint32_t function = 0;
    for (std::uint32_t depth = 0; depth < 12 + function % 20; ++depth) {
      const auto call = static_cast<std::uint32_t>(depth < 6 ? 0 : std::countr_zero(random_() | 1U << 15) / 3);
      stack = push(stack, module, function * kFunctionSize + 8 * call);
      function = (function * 2654435761U + call * 40503U + 12345U) % 1000003U % kFunctions;
    }
    if (process == 1 && number_ >= 720 && draw < 55) function = kPlanted;
    const auto instruction = static_cast<std::uint64_t>(std::countr_zero(random_() | 1U << 20));
    writer_.add(Sample{.time = time + static_cast<Nanos>(random_() % kMillisecond),
                       .thread = process * kThreadsOfService + (process <= 2 ? draw % kThreadsOfService : 0),
                       .stack = push(stack, module, function * kFunctionSize + 64 + 8 * instruction),
                       .unwound_in_kernel = true,
                       .follows_previous = true,
                       .cpu = static_cast<std::uint32_t>(index % 2),
                       .walk_cost = 1500 + draw});
  }

  static Name name_of(const Frame& frame) {
    const std::uint64_t function = frame.offset / kFunctionSize;
    const char* program = kPrograms.at(frame.module - 1);
    const std::string name = function == kPlanted ? "shop::Cart::recount()"
                                                  : fmt::format("{}::Part{}::step{}(Request const&, unsigned long)",
                                                                program, function / 20, function % 20);
    const auto line = static_cast<std::uint32_t>(frame.offset % (20 * kFunctionSize) / 8 + 1);
    Name found{frame.module,
               frame.offset,
               {},
               {{name, fmt::format("/build/{}/src/part{}.cpp", program, function / 20), line}}};
    if (line % 4 == 0)
      found.functions.push_back({"std::vector<Item>::size() const", "/usr/include/c++/12/bits/stl_vector.h", 988});
    return found;
  }

  int number_;
  Nanos start_;
  std::mt19937_64 random_;
  Writer writer_;
  std::vector<Frame> frames_;
  IdMap<std::pair<ModuleId, std::uint64_t>, FrameId> frame_ids_;
  PathTree stacks_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) errx(2, "usage: day_of_recordings FOLDER FIRST COUNT");
  const int first = std::stoi(argv[2]);
  for (int number = first; number < first + std::stoi(argv[3]); ++number) {
    std::ofstream file(fmt::format("{}/profile.{}.skl", argv[1], number + 1), std::ios::binary);
    Minute(number, file).write();
    if (!file.flush()) err(1, "cannot write to %s", argv[1]);
  }
} catch (const std::exception& error) {
  errx(1, "%s", error.what());
}
