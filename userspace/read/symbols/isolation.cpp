#include "read/symbols/isolation.h"

#include <array>
#include <set>
#include <unordered_map>

#include "core/recording/encoding.h"
#include "read/symbols/file_opener.h"
#include "read/symbols/sandbox.h"

namespace skewless::symbols {
namespace {

using recording::SourceFrame;

constexpr std::array kFrameTexts{&SourceFrame::function, &SourceFrame::file, &SourceFrame::declared_file,
                                 &SourceFrame::linkage_name};
constexpr std::array kFrameNumbers{&SourceFrame::line, &SourceFrame::declared_line, &SourceFrame::start_line,
                                   &SourceFrame::discriminator};

// Inlining repeats long names, so a text is sent as its index, and only its first use is followed by its bytes.
std::string encode_names(const FileNames& names) {
  using recording::put_number;
  std::string bytes;
  std::unordered_map<std::string_view, std::size_t> indexes;
  const auto put_text = [&](std::string_view text) {
    const auto [entry, is_new] = indexes.try_emplace(text, indexes.size());
    put_number(bytes, entry->second);
    if (!is_new) return;
    put_number(bytes, text.size());
    bytes += text;
  };
  put_number(bytes, names.runs.entries().size());
  for (const recording::NameRuns::Entry& name : names.runs.entries()) {
    put_number(bytes, name.functions.size());
    for (const SourceFrame& frame : name.functions) {
      for (const auto text : kFrameTexts) put_text(frame.*text);
      for (const auto number : kFrameNumbers) put_number(bytes, frame.*number);
    }
    put_number(bytes, static_cast<std::uint64_t>(name.status));
  }
  for (const recording::NameRuns::Id entry : names.of_offset) put_number(bytes, entry);
  return bytes;
}

// The child may have been taken over, so this throws at whatever is not as it would have written it.
FileNames decode_names(std::string_view bytes, const SymbolizeJob& job) {
  std::vector<std::string_view> texts;
  const auto take_text = [&] {
    const std::uint64_t index = recording::take_number(bytes, texts.size());
    if (index == texts.size()) texts.push_back(recording::take_bytes(bytes));
    return texts[index];
  };
  FileNames names;
  recording::UnknownValue unknown{};
  for (std::uint64_t entries = recording::take_number(bytes); entries > 0; --entries) {
    std::vector<SourceFrame> frames;
    for (std::uint64_t left = recording::take_number(bytes); left > 0; --left) {
      SourceFrame& frame = frames.emplace_back();
      for (const auto text : kFrameTexts) frame.*text = take_text();
      for (const auto number : kFrameNumbers) recording::take(bytes, frame.*number, unknown);
    }
    recording::require(!frames.empty(), "a name has no function");
    names.runs.add(recording::to_enum<recording::SymbolStatus>(recording::take_number(bytes), unknown),
                   std::move(frames));
  }
  names.of_offset.resize(job.offsets.size());
  for (recording::NameRuns::Id& entry : names.of_offset) {
    recording::take(bytes, entry, unknown);
    recording::require(entry < names.runs.entries().size(), "an offset has no name");
  }
  recording::require(bytes.empty(), "there are more names than offsets");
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
