#include "apps/top/symbol_cache.h"

#include "core/base/files.h"
#include "core/recording/reader.h"
#include "core/recording/writer.h"

namespace skewless::session {
namespace {

constexpr std::size_t kMostCachedNames = 30000;

}  // namespace

std::vector<recording::Record> SymbolCache::symbolize(int recording_fd, const symbols::SymbolizeOptions& options) {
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

  std::vector<recording::Record> found =
      symbols::find_names(recording_fd, "an interval", symbols::Resymbolize::none, options);
  for (const recording::Record& record : found)
    if (const auto* name = std::get_if<recording::Name>(&record))
      names_.insert_or_assign({name->module, name->offset}, *name);
  return found;
}

}  // namespace skewless::session
