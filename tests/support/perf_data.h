// Writing a perf.data by the format's documentation, for what perf cannot be made to write on this machine.
#pragma once

#include <linux/perf_event.h>
#include <zstd.h>

#include <map>

#include "fuzz/targets.h"
#include "support/recorded.h"

namespace skewless::test {

class PerfDataBuilder {
 public:
  using Word = std::uint64_t;
  static constexpr Word kFields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                  PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;

  static perf_event_attr attributes(std::uint32_t type, Word config) {
    perf_event_attr event{.type = type, .size = sizeof event, .config = config};
    event.sample_freq = 1000;
    event.sample_type = kFields;
    event.freq = event.sample_id_all = 1;
    return event;
  }

  // Events have the ids 1, 2 and so on.
  void event(const perf_event_attr& attributes) { events_.push_back(attributes); }
  void feature(unsigned bit, const std::string& bytes) { features_[bit] = bytes; }
  static std::string text(const std::string& plain) {
    return fuzz::packed(static_cast<std::uint32_t>(padded(plain).size())) + padded(plain);
  }

  static std::string record(std::uint32_t type, std::uint16_t misc, const std::string& body) {
    return fuzz::packed(perf_event_header{type, misc, static_cast<std::uint16_t>(8 + body.size())}) + body;
  }
  void add(const std::string& bytes) { data_ += bytes; }
  void add_timed(std::uint32_t type, std::uint16_t misc, const std::string& body, int pid, Word time) {
    add(record(type, misc, body + fuzz::packed(pid, pid, time, Word{1})));
  }
  void exec(int pid, Word time, const std::string& name) {
    add_timed(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, fuzz::packed(pid, pid) + padded(name), pid, time);
  }
  void map(int pid, Word time, Word start, const std::string& path, std::uint16_t mode = PERF_RECORD_MISC_USER) {
    const Word offset = mode == PERF_RECORD_MISC_KERNEL ? start : 0;
    add_timed(PERF_RECORD_MMAP, mode, fuzz::packed(pid, pid, start, Word{0x1000}, offset) + padded(path), pid, time);
  }
  // `more` is the fields after the call chain.
  void sample(Word id, int pid, Word time, Word ip, Word period = 1, const std::string& more = "") {
    const bool in_kernel = ip >> 63 != 0;
    const Word context = in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    add(record(PERF_RECORD_SAMPLE, in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
               fuzz::packed(id, ip, pid, pid, time, period, Word{2}, context, ip) + more));
  }

  // As perf 6.16 and later do, in pieces that end within records.
  void compress() {
    std::string stream(ZSTD_compressBound(data_.size()), '\0');
    stream.resize(ZSTD_compress(stream.data(), stream.size(), data_.data(), data_.size(), 1));
    data_.clear();
    for (std::size_t at = 0; at < stream.size(); at += 37) {
      const std::string piece = stream.substr(at, 37);
      add(record(83, 0, fuzz::packed(Word{piece.size()}) + padded(piece)));
    }
  }

  std::string file() const {
    constexpr Word kHeaderBytes = 104, kEventBytes = sizeof(perf_event_attr) + 16;
    std::string ids, events, sections, contents;
    for (const perf_event_attr& event : events_) {
      events += fuzz::packed(event, kHeaderBytes + ids.size(), Word{8});
      ids += fuzz::packed(Word{ids.size() / 8 + 1});
    }
    const Word events_at = kHeaderBytes + ids.size(), data_at = events_at + events.size();
    Word bits = 0;
    for (const auto& [bit, bytes] : features_) {
      bits |= Word{1} << bit;
      sections += fuzz::packed(data_at + data_.size() + 16 * features_.size() + contents.size(), bytes.size());
      contents += bytes;
    }
    return "PERFILE2" +
           fuzz::packed(kHeaderBytes, kEventBytes, events_at, events.size(), data_at, data_.size(), Word{}, Word{},
                        bits, Word{}, Word{}, Word{}) +
           ids + events + data_ + sections + contents;
  }

  std::string piped() const {
    std::string bytes = "PERFILE2" + fuzz::packed(Word{16});
    for (std::size_t i = 0; i < events_.size(); ++i) bytes += record(64, 0, fuzz::packed(events_[i], Word{i + 1}));
    for (const auto& [bit, contents] : features_) bytes += record(80, 0, fuzz::packed(Word{bit}) + contents);
    return bytes + data_;
  }

 private:
  static std::string padded(const std::string& bytes) { return bytes + std::string(8 - bytes.size() % 8, '\0'); }

  std::vector<perf_event_attr> events_;
  std::map<unsigned, std::string> features_;
  std::string data_;
};

inline std::uint64_t self_count(const Stacks& stacks, const std::string& function) {
  return stacks.where([&](const FoldedStack& stack) { return stack.frames.back() == function; }).count();
}

inline Outcome report_of(const std::string& bytes, const std::string& options = "--json") {
  const TempDir folder;
  spit(folder / "perf.data", bytes);
  return run("skewless report perf.data " + options, folder.path());
}

}  // namespace skewless::test
