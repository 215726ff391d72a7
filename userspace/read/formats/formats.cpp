#include "read/formats/formats.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/recording/writer.h"
#include "read/formats/otlp.h"
#include "read/formats/writers.h"
#include "read/page/flame_graph.h"
#include "skewless/stats.h"

namespace skewless::formats {
namespace {

struct FormatInfo {
  Format format;
  std::string_view name;
  std::string_view extension;
  std::string_view purpose;
  std::string_view how_to_open;  // {0} is the file
  bool binary = false;
  bool timeline = false;
};
constexpr std::string_view kOpenGecko = "skewless view {0}, or load it at https://profiler.firefox.com";
constexpr std::string_view kOpenRows = "query {0} with DuckDB or ClickHouse";
constexpr std::array kFormats{
    FormatInfo{Format::recording, "skl", ".skl", "a recording", "skewless report {0}, or skewless view {0}", true},
    FormatInfo{Format::flame_graph, "html", ".html", "flame graph", "{0} in a browser", false, true},
    FormatInfo{Format::flame_svg, "svg", ".svg", "still flame graph", "{0} in a browser, or attach it to a ticket"},
    // Before ".json", which would match too.
    FormatInfo{Format::speedscope, "speedscope", ".speedscope.json", "speedscope",
               "load {0} at https://www.speedscope.app", false, true},
    FormatInfo{Format::gecko, "gecko", ".json", "Firefox Profiler", kOpenGecko, false, true},
    FormatInfo{Format::gecko_gzip, "gecko.gz", ".json.gz", "the same, compressed", kOpenGecko, true, true},
    FormatInfo{Format::folded, "folded", ".folded", "folded stacks", "{0} in any tool that reads folded stacks"},
    FormatInfo{Format::pprof, "pprof", ".pb.gz", "pprof", "go tool pprof {0}", true},
    FormatInfo{Format::go_pgo, "pgo", ".pgo", "for Go's compiler", "go build -pgo={0}", true},
    FormatInfo{Format::llvm_samples, "llvm", ".prof", "for Clang and rustc", "clang -fprofile-sample-use={0}"},
    FormatInfo{Format::gcc_samples, "afdo", ".afdo", "for GCC", "gcc -fauto-profile={0}", true},
    FormatInfo{Format::jsonl, "jsonl", ".jsonl", "a row for each sample", kOpenRows, false, true},
    FormatInfo{Format::jsonl_gzip, "jsonl.gz", ".jsonl.gz", "the same, compressed", kOpenRows, true, true},
    FormatInfo{Format::otlp, "otlp", ".otlp", "OpenTelemetry", "post {0} to a server that takes OTLP profiles", true,
               true},
};

const FormatInfo& info_of(Format format) { return *std::ranges::find(kFormats, format, &FormatInfo::format); }

std::string list_formats(const std::function<std::string(const FormatInfo&)>& text_of) {
  std::string list = text_of(kFormats.front());
  for (const FormatInfo& info : std::span(kFormats).subspan(1))
    list += (&info == &kFormats.back() ? " or " : ", ") + text_of(info);
  return list;
}

void copy_recording(const profile::Source& source, const Sink& sink) {
  for (FileOffset offset = 0; offset < source.intact_bytes;) {
    const std::string bytes = read_at(source.file.get(), offset, std::min(kMiB, source.intact_bytes - offset));
    if (bytes.empty()) fail("cannot copy the recording: it has become shorter.");
    sink(bytes);
    offset += bytes.size();
  }
  recording::Writer writer(sink);
  for (const recording::Record& record : source.new_names) writer.add(record);
  writer.flush();
}

// For a format whose files may be joined end to end, as gzip's may too.
class JoinedFiles final : public Stream {
 public:
  JoinedFiles(Format format, Sink sink, Options options)
      : format_(format), sink_(std::move(sink)), options_(std::move(options)) {}
  void add(const profile::Profile& profile) override { write(profile, format_, sink_, options_); }

 private:
  Format format_;
  Sink sink_;
  Options options_;
};

}  // namespace

bool streams(Format format) {
  return format == Format::jsonl || format == Format::jsonl_gzip || format == Format::otlp;
}

std::unique_ptr<Stream> open_stream(Format format, Sink sink, const Options& options) {
  if (format == Format::otlp) return open_otlp(std::move(sink), options);
  return std::make_unique<JoinedFiles>(format, std::move(sink), options);
}

Format format_of(const std::string& path) {
  for (const FormatInfo& info : kFormats)
    if (boost::iends_with(path, info.extension)) return info.format;
  fail_usage("cannot tell a format from the name {}. End it in {}.", path, format_extensions());
}

Format format_named(const std::string& name) {
  for (const FormatInfo& info : kFormats)
    if (boost::iequals(name, info.name) || boost::iequals(name, info.extension) ||
        boost::iequals(name, info.extension.substr(1)))
      return info.format;
  fail_usage("there is no format '{}'. Choose {}.", printable(name), format_names());
}

std::string format_names() {
  return list_formats([](const FormatInfo& info) { return std::string(info.name); });
}

std::string format_extensions() {
  return list_formats([](const FormatInfo& info) { return fmt::format("{} ({})", info.extension, info.purpose); });
}

bool needs_timeline(Format format) { return info_of(format).timeline; }

bool is_for_compiler(Format format) {
  return format == Format::go_pgo || format == Format::llvm_samples || format == Format::gcc_samples;
}

bool is_binary(Format format) { return info_of(format).binary; }

std::string how_to_open(const std::string& path, Format format) {
  return fmt::format(fmt::runtime(info_of(format).how_to_open), shell_words({&path, 1}));
}

std::string write(const profile::Profile& profile, OutputFile& file, const Options& options) {
  const Sink sink = [&](std::string_view bytes) { file.write(bytes); };
  return write(profile, format_of(file.path()), sink, options);
}

std::string write(const profile::Profile& profile, Format format, const Sink& sink, const Options& options) {
  SKEWLESS_STATS("export: write");
  std::string warning;
  switch (format) {
    case Format::recording: copy_recording(profile.source, sink); break;
    case Format::folded: write_folded(profile, sink); break;
    case Format::pprof: write_pprof(profile, options, sink); break;
    case Format::go_pgo: warning = write_go_pgo(profile, options, sink); break;
    case Format::llvm_samples: warning = write_llvm_samples(profile, options, sink); break;
    case Format::gcc_samples: warning = write_gcc_samples(profile, options, sink); break;
    case Format::jsonl: write_jsonl(profile, options, sink); break;
    case Format::jsonl_gzip:
      gzip(sink, [&](const Sink& compressed) { write_jsonl(profile, options, compressed); });
      break;
    case Format::otlp: {
      const std::unique_ptr<Stream> stream = open_otlp(sink, options);
      stream->add(profile);
      stream->finish();
      break;
    }
    case Format::gecko: warning = write_gecko(profile, options, sink); break;
    case Format::gecko_gzip:
      gzip(sink, [&](const Sink& compressed) { warning = write_gecko(profile, options, compressed); });
      break;
    case Format::flame_graph: page::write_flame_graph(profile, sink); break;
    case Format::flame_svg: write_flame_svg(profile, sink); break;
    case Format::speedscope: write_speedscope(profile, sink); break;
  }
  return warning;
}

}  // namespace skewless::formats
