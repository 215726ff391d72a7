#include "read/symbols/isolation.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <unordered_map>

#include "core/recording/encoding.h"
#include "read/symbols/file_opener.h"
#include "read/symbols/sandbox.h"
#include "read/symbols/symbolize_script.h"

namespace skewless::symbols {
namespace {

// Inlining repeats long names, so each text is sent once, before its first use, and then referred to by its index.
enum NameField : protozero::pbf_tag_type {
  kTextField = 1,
  kStatusField,
  kFunctionField,
  kFileField,
  kLineField,
  kDeclaredLineField,
  kDeclaredFileField,
  kLinkageNameField,
  kStartLineField,
  kDiscriminatorField,
  kEntriesField
};

std::string encode_names(const FileNames& names) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  std::unordered_map<std::string_view, std::size_t> indexes;
  const auto add_text = [&](NameField field, const std::string& text) {
    const auto [entry, is_new] = indexes.try_emplace(text, indexes.size());
    if (is_new) writer.add_string(kTextField, text);
    writer.add_uint64(field, entry->second);
  };
  for (const recording::NameRuns::Entry& name : names.runs.entries()) {
    for (const recording::SourceFrame& frame : name.functions) {
      add_text(kFunctionField, frame.function);
      add_text(kFileField, frame.file);
      writer.add_uint32(kLineField, frame.line);
      writer.add_uint32(kDeclaredLineField, frame.declared_line);
      add_text(kDeclaredFileField, frame.declared_file);
      add_text(kLinkageNameField, frame.linkage_name);
      writer.add_uint32(kStartLineField, frame.start_line);
      writer.add_uint32(kDiscriminatorField, frame.discriminator);
    }
    writer.add_enum(kStatusField, static_cast<int>(name.status));
  }
  writer.add_packed_uint32(kEntriesField, names.of_offset.begin(), names.of_offset.end());
  return bytes;
}

// The child may have been taken over, so this throws at whatever is not as it would have written it.
FileNames decode_names(const std::string& bytes, const SymbolizeJob& job) {
  FileNames names;
  std::vector<std::string> texts;
  std::vector<recording::SourceFrame> frames;
  recording::UnknownValue unknown{};
  for (protozero::pbf_reader reader(bytes); reader.next();) {
    const bool has_bytes = reader.tag() == kTextField || reader.tag() >= kEntriesField;
    if (reader.wire_type() !=
            (has_bytes ? protozero::pbf_wire_type::length_delimited : protozero::pbf_wire_type::varint) ||
        (frames.empty() && !has_bytes && reader.tag() != kFunctionField))
      throw recording::Malformed("a field is out of place");
    switch (reader.tag()) {
      case kTextField: texts.push_back(reader.get_string()); break;
      case kFunctionField: frames.push_back({texts.at(reader.get_uint64())}); break;
      case kFileField: frames.back().file = texts.at(reader.get_uint64()); break;
      case kLineField: frames.back().line = reader.get_uint32(); break;
      case kDeclaredLineField: frames.back().declared_line = reader.get_uint32(); break;
      case kDeclaredFileField: frames.back().declared_file = texts.at(reader.get_uint64()); break;
      case kLinkageNameField: frames.back().linkage_name = texts.at(reader.get_uint64()); break;
      case kStartLineField: frames.back().start_line = reader.get_uint32(); break;
      case kDiscriminatorField: frames.back().discriminator = reader.get_uint32(); break;
      case kStatusField:
        names.runs.add(recording::to_enum<recording::SymbolStatus>(reader.get_uint64(), unknown),
                       std::exchange(frames, {}));
        break;
      default:
        for (const std::uint32_t entry : reader.get_packed_uint32()) names.of_offset.push_back(entry);
    }
  }
  if (names.of_offset.size() != job.offsets.size() || std::ranges::max(names.of_offset) >= names.runs.entries().size())
    throw recording::Malformed("an offset has no name");
  return names;
}

void parse_jobs(const Channel& parent, std::span<const SymbolizeJob> jobs, Detail first_detail,
                const SymbolizeOptions& options) {
  const SymbolizeOptions relayed = parent.relaying(options);
  try {
    if (const std::string cause = enter_sandbox(); !cause.empty())
      relayed.warn(fmt::format("symbols are read without a seccomp filter: {}.", cause));
  } catch (const Error& error) {
    return relayed.warn(error.what());
  }
  const OpenFile open = [&](Place place, const std::string& name) {
    parent.send(Message::Kind::open, static_cast<char>(place) + name);
    std::optional<Message> answer = parent.receive();
    if (!answer) _exit(1);
    return std::move(answer->file);
  };
  Detail detail = first_detail;
  const Detail most = options.source_lines ? Detail::source : Detail::symbols;
  for (const SymbolizeJob& job : jobs) {
    const Detail wanted = std::max(std::exchange(detail, most), most);
    parent.send(Message::Kind::names, encode_names(job.script.empty() ? name_file(job, wanted, relayed, open)
                                                                      : name_script(job, relayed, open)));
  }
}

// Opens what the parser asks for, until it has the job's names. Nothing if it fails.
std::optional<FileNames> serve_job(Worker& parser, const SymbolizeJob& job, FileOpener& opener) {
  while (const std::optional<Message> message = parser.next()) {
    if (message->kind != Message::Kind::open || message->bytes.empty()) {
      try {
        return decode_names(message->bytes, job);
      } catch (const std::exception&) {
        break;
      }
    }
    const Fd file = opener.open(job, static_cast<Place>(message->bytes.front()), message->bytes.substr(1));
    parser.channel().send(Message::Kind::file, "", file.get());
  }
  return std::nullopt;
}

// A parser that one user's file has taken over must not get to ask for another user's.
std::span<const SymbolizeJob> of_first_user(std::span<const SymbolizeJob> jobs) {
  const auto uid = [](const SymbolizeJob& job) { return job.held.user ? job.held.user->uid : 0; };
  return {jobs.begin(),
          std::ranges::find_if(jobs, [&](const SymbolizeJob& job) { return uid(job) != uid(jobs.front()); })};
}

}  // namespace

void name_in_isolation(std::span<const SymbolizeJob> jobs, const SymbolizeOptions& options,
                       const std::function<void(std::size_t, const FileNames&)>& named) {
  // Each new child would repeat those about its sandbox.
  std::set<std::string, std::less<>> warnings;
  SymbolizeOptions once = options;
  once.warn = [&](std::string_view text) {
    if (warnings.emplace(text).second && options.warn) options.warn(text);
  };
  FileOpener opener(once);
  std::size_t done = 0;
  Detail detail = Detail::source;
  while (done < jobs.size()) {
    const std::span<const SymbolizeJob> batch = of_first_user(jobs.subspan(done));
    const std::size_t batch_end = done + batch.size();
    Worker parser(once, [&](const Channel& parent) { parse_jobs(parent, batch, detail, options); });
    while (done < batch_end) {
      const std::optional<FileNames> names = serve_job(parser, jobs[done], opener);
      if (!names) break;
      named(done++, *names);
      detail = Detail::source;
    }
    if (done == batch_end) continue;

    const SymbolizeJob& job = jobs[done];
    const char* cause = parser.end();
    if (detail == Detail::source)
      once.warn(
          fmt::format("cannot read all the names of {}: {}. Its frames have less detail.", job.module.path, cause));
    if (detail == Detail::mangled_symbols) {
      named(done++, placeholders(job));
      detail = Detail::source;
    } else {
      detail = detail == Detail::source ? Detail::symbols : Detail::mangled_symbols;
    }
  }
  if (options.progress && !jobs.empty()) options.progress("");
}

}  // namespace skewless::symbols
