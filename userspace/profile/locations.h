// Turns the frames of a recording into the libraries, functions and locations of a Profile.
#pragma once

#include <unordered_map>

#include "profile/catalog.h"
#include "profile/profile.h"

namespace skewless::profile {

// What an address means from some time on. Only JIT code ever has more than one meaning.
struct TimedLocation {
  Nanos since = 0;
  LocationId location = 0;
};
using LocationHistory = std::vector<TimedLocation>;  // in order of time; the first also holds for all time before it

class Locations {
 public:
  Locations(const Catalog& catalog, Profile& profile);

  const LocationHistory& history_of(const recording::Frame& frame) const {
    return histories_.at(frame.module).at(frame.offset);
  }
  LocationId label(const std::string& name, CodeKind kind = CodeKind::label);

 private:
  void add_module(const CatalogModule& module);
  void add_jit_code(const CatalogModule& module, LibraryId library);
  void add_script_frames(const CatalogModule& module, LibraryId library);
  LibraryId library_of(const recording::Module& module);
  FileId file_of(const std::string& path);
  FunctionId function_of(Function function);
  LocationId add(Location location);

  Profile& profile_;
  std::unordered_map<recording::ModuleId, std::unordered_map<std::uint64_t, LocationHistory>> histories_;
  std::unordered_map<std::string, LibraryId> libraries_;
  std::unordered_map<std::string, FileId> files_{{"", 0}};
  std::unordered_map<std::string, FunctionId> functions_;
  std::unordered_map<std::string, LocationId> labels_;
};

}  // namespace skewless::profile
