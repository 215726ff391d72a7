#include "export/formats.h"

#include <strings.h>

#include <array>

#include "base/files.h"
#include "export/flame_graph.h"
#include "export/folded.h"
#include "export/gecko.h"
#include "export/pprof.h"
#include "recording/writer.h"
#include "skewless/stats.h"

namespace skewless::exporting {
namespace {

struct Extension {
  std::string_view text;
  Format format;
};
constexpr std::array kExtensions{
    Extension{".skl", Format::recording},      Extension{".json", Format::gecko},
    Extension{".json.gz", Format::gecko_gzip}, Extension{".folded", Format::folded},
    Extension{".html", Format::flame_graph},   Extension{".pb.gz", Format::pprof},
};

void copy_recording(const profile::Source& source, const Sink& sink) {
  for (FileOffset offset = 0; offset < source.whole_bytes;) {
    const std::string bytes = read_at(source.file.get(), offset, std::min(kMiB, source.whole_bytes - offset));
    if (bytes.empty()) fail("cannot copy the recording: it has become shorter.");
    sink(bytes);
    offset += bytes.size();
  }
  recording::Writer writer(sink);
  for (const recording::Record& record : source.new_names) writer.add(record);
  writer.flush();
}

}  // namespace

Format format_of(const std::string& path) {
  for (const auto& [text, format] : kExtensions)
    if (path.size() >= text.size() && strncasecmp(&path[path.size() - text.size()], text.data(), text.size()) == 0)
      return format;
  fail_usage(
      "cannot tell a format from the name {}. End it in .skl (a recording), .json or .json.gz (Firefox Profiler), "
      ".html (flame graph), .folded or .pb.gz (pprof).",
      path);
}

void check_format(const std::string& path) { format_of(path); }

bool needs_timeline(Format format) { return format == Format::gecko || format == Format::gecko_gzip; }

std::string write(const profile::Profile& profile, OutputFile& file, const Options& options) {
  SKEWLESS_STATS("export: write");
  std::string warning;
  const Sink sink = [&](std::string_view bytes) { file.write(bytes); };
  switch (format_of(file.path())) {
    case Format::recording: copy_recording(profile.source, sink); break;
    case Format::folded: write_folded(profile, sink); break;
    case Format::pprof: write_pprof(profile, options, sink); break;
    case Format::gecko: warning = write_gecko(profile, options, sink); break;
    case Format::gecko_gzip:
      gzip(sink, [&](const Sink& compressed) { warning = write_gecko(profile, options, compressed); });
      break;
    case Format::flame_graph: write_flame_graph(profile, sink); break;
  }
  return warning;
}

}  // namespace skewless::exporting
