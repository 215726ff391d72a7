// Turns the frames of a recording into the libraries, functions and locations of a Profile.
#pragma once

#include <span>
#include <unordered_map>

#include "core/base/id_map.h"
#include "read/profile/catalog.h"
#include "read/profile/profile.h"

namespace skewless::profile {

// What an address means from some time on. Only JIT code ever has more than one meaning.
struct TimedLocation {
  Nanos since = 0;
  LocationId location = 0;
};
using LocationHistory =
    std::span<const TimedLocation>;  // in order of time; the first also holds for all time before it

class Locations {
 public:
  Locations(const Catalog& catalog, Profile& profile);

  LocationHistory history_of(const recording::Frame& frame) const;
  LocationId label(const std::string& name, CodeKind kind = CodeKind::label);

 private:
  struct Histories {
    IdMap<std::uint64_t, std::uint32_t> frame_at;  // by offset: its index in the module
    std::vector<std::uint32_t> starts;             // for each frame, and for the end: an index into `entries`
    std::vector<TimedLocation> entries;
  };
  // The functions of one module, by their names as recorded. Of namesakes, it has the one that was last met.
  using KnownFunctions = tsl::robin_map<std::string_view, FunctionId>;

  void add_module(const CatalogModule& module);
  std::vector<SourceLine> lines_of(const recording::NameRuns::Entry& name, LibraryId library, KnownFunctions& known);
  // For each frame; empty if the module has no such code.
  std::vector<std::vector<TimedLocation>> jit_histories(const CatalogModule& module, LibraryId library);
  LocationId script_location(const CatalogModule& module, LibraryId library, const CatalogFrame& frame);
  LibraryId library_of(const recording::Module& module);
  FileId file_of(const std::string& path);
  FunctionId function_of(Function function);
  LocationId add(Location location);

  Profile& profile_;
  std::unordered_map<recording::ModuleId, Histories> histories_;
  std::unordered_map<std::string, LibraryId> libraries_;
  std::unordered_map<std::string, FileId> files_{{"", 0}};
  IdMap<std::uint64_t, FunctionId> functions_;  // by identity
  std::unordered_map<std::string, LocationId> labels_;
};

}  // namespace skewless::profile
