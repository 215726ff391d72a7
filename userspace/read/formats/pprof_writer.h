// Encoding pprof's profile.proto, uncompressed. It holds only the locations that its samples use.
#pragma once

#include <map>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/sink.h"
#include "read/profile/profile.h"

namespace skewless::formats {

class PprofWriter {
 public:
  struct ValueType {
    std::string type;
    std::string unit;
  };
  struct Label {
    std::string key;
    std::string text;  // or, if it is empty, the number
    std::int64_t number = 0;
  };

  // `names` are those of the profile's functions: pprof takes all of one name for one.
  PprofWriter(const profile::Profile& profile, std::span<const std::string> names, Sink sink);

  void set_types(const std::vector<ValueType>& of_samples, const ValueType& of_period);
  void set_default_type(const std::string& type);
  void set_time(Nanos start_unix, Nanos duration);
  void add_comment(const std::string& comment);

  // Ids for add_sample(), the innermost first.
  std::vector<std::uint64_t> locations_of(profile::StackId stack);
  // A frame that is no code.
  std::uint64_t location_called(const std::string& name);
  void add_sample(const std::vector<std::uint64_t>& locations, const std::vector<std::uint64_t>& values,
                  const std::vector<Label>& labels);
  void finish();

 private:
  using Message = protozero::pbf_writer;
  // What is known of a library from the locations in it.
  struct Extent {
    std::uint64_t lowest = ~std::uint64_t{0};
    std::uint64_t highest = 0;
    bool has_lines = false;
  };

  void add(protozero::pbf_tag_type tag, const std::function<void(Message&)>& fill);
  std::int64_t text(const std::string& value);
  void location(profile::LocationId id);
  void mappings();
  void function(std::uint64_t id, const std::string& name, profile::FileId file, const profile::Function& own);

  const profile::Profile& profile_;
  std::span<const std::string> names_;
  Sink sink_;
  std::string buffer_;
  std::vector<bool> used_;  // by LocationId
  std::map<std::string, std::uint64_t> named_locations_;
  std::map<profile::LibraryId, Extent> extents_;
  std::map<std::pair<profile::FunctionId, profile::FileId>, std::uint64_t> functions_;
  std::unordered_map<std::string, std::uint32_t> string_ids_;
  std::vector<const std::string*> strings_;
};

// What pprof and Pyroscope are told of a cgroup, the most useful first. A user's own label of the same name stays.
std::vector<PprofWriter::Label> cgroup_labels(const Cgroup& cgroup, const std::vector<recording::Label>& own);

}  // namespace skewless::formats
