#include "read/symbols/isolation.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "core/base/files.h"
#include "core/base/system.h"
#include "read/symbols/debuginfod.h"

namespace skewless::symbols {
namespace {

constexpr unsigned kSecondsWithoutProgress = 120;
constexpr std::uint64_t kMostExtraMemory = 4 * kGiB;

// What the child says. Each message is its kind, its length and its bytes.
enum class Message : std::uint32_t { progress, warning, names };
struct MessageHeader {
  Message kind;
  std::uint32_t size;
};
// Inlining repeats long names, so each text is sent once, before its first use, and then referred to by its index.
enum NameField : protozero::pbf_tag_type {
  kTextField = 1,
  kStatusField,
  kFunctionField,
  kFileField,
  kLineField,
  kDeclaredLineField,
  kDeclaredFileField,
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
    }
    writer.add_enum(kStatusField, static_cast<int>(name.status));
  }
  writer.add_packed_uint32(kEntriesField, names.of_offset.begin(), names.of_offset.end());
  return bytes;
}

FileNames decode_names(const std::string& bytes) {
  FileNames names;
  std::vector<std::string> texts;
  std::vector<recording::SourceFrame> frames;
  for (protozero::pbf_reader reader(bytes); reader.next();) {
    switch (reader.tag()) {
      case kTextField: texts.push_back(reader.get_string()); break;
      case kFunctionField: frames.push_back({texts.at(reader.get_uint64())}); break;
      case kFileField: frames.back().file = texts.at(reader.get_uint64()); break;
      case kLineField: frames.back().line = reader.get_uint32(); break;
      case kDeclaredLineField: frames.back().declared_line = reader.get_uint32(); break;
      case kDeclaredFileField: frames.back().declared_file = texts.at(reader.get_uint64()); break;
      case kStatusField:
        names.runs.add(static_cast<recording::SymbolStatus>(reader.get_enum()), std::exchange(frames, {}));
        break;
      default:
        for (const std::uint32_t entry : reader.get_packed_uint32()) names.of_offset.push_back(entry);
    }
  }
  return names;
}

void send_message(int pipe, Message kind, std::string_view bytes) {
  alarm(0);  // the parent may be slow to read
  const MessageHeader header{kind, static_cast<std::uint32_t>(bytes.size())};
  if (!write_all(pipe, {reinterpret_cast<const char*>(&header), sizeof header}) || !write_all(pipe, bytes)) _exit(1);
  alarm(kSecondsWithoutProgress);
}

bool read_exactly(int pipe, void* into, std::size_t size) {
  for (std::size_t filled = 0; filled < size;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(pipe, static_cast<char*>(into) + filled, size - filled));
    if (got <= 0) return false;
    filled += static_cast<std::size_t>(got);
  }
  return true;
}

void set_limits() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t fatal;
  sigemptyset(&fatal);
  for (const int number : {SIGALRM, SIGBUS, SIGSEGV, SIGABRT}) {
    std::signal(number, SIG_DFL);
    sigaddset(&fatal, number);
  }
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  alarm(kSecondsWithoutProgress);
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);

  // The limit counts what we inherited, which under a sanitizer is terabytes. Mapped files do not count.
  unsigned long data_pages = 0;
  std::sscanf(read_file("/proc/self/statm").value_or("").c_str(), "%*u %*u %*u %*u %*u %lu", &data_pages);
  rlimit memory = limit_of(RLIMIT_DATA);
  memory.rlim_cur =
      std::min<rlim_t>(memory.rlim_cur, data_pages * static_cast<rlim_t>(getpagesize()) + kMostExtraMemory);
  setrlimit(RLIMIT_DATA, &memory);
}

[[noreturn]] void serve(std::span<const SymbolizeJob> jobs, Detail first_detail, const SymbolizeOptions& options,
                        int pipe) {
  try {
    set_limits();
    const SymbolizeOptions relayed{
        .symbol_directories = options.symbol_directories,
        .progress = [pipe](std::string_view text) { send_message(pipe, Message::progress, text); },
        .warn = [pipe](std::string_view text) { send_message(pipe, Message::warning, text); }};
    Detail detail = first_detail;
    const Detail most = options.source_lines ? Detail::source : Detail::symbols;
    for (const SymbolizeJob& job : jobs)
      send_message(pipe, Message::names,
                   encode_names(name_file(job, std::max(std::exchange(detail, most), most), relayed)));
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

class SymbolizerProcess {
 public:
  SymbolizerProcess(std::span<const SymbolizeJob> jobs, Detail first_detail, const SymbolizeOptions& options)
      : options_(options) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    pipe_ = Fd(ends[0]);
    const Fd far_end(ends[1]);
    pid_ = fork();
    if (pid_ == 0) serve(jobs, first_detail, options, far_end.get());
  }
  SymbolizerProcess(const SymbolizerProcess&) = delete;
  ~SymbolizerProcess() { end(); }

  // Nothing if the child has died.
  std::optional<std::string> next_names() {
    for (MessageHeader header{}; read_exactly(pipe_.get(), &header, sizeof header);) {
      std::string bytes(header.size, '\0');
      if (!read_exactly(pipe_.get(), bytes.data(), bytes.size())) break;
      if (header.kind == Message::names) return bytes;
      if (const auto& tell = header.kind == Message::progress ? options_.progress : options_.warn) tell(bytes);
    }
    return std::nullopt;
  }

  // Gives the reason, if it had died already.
  const char* end() {
    if (pid_ <= 0) return "no process could be started";
    int status = 0;
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(std::exchange(pid_, 0), &status, 0));
    switch (WIFSIGNALED(status) ? WTERMSIG(status) : 0) {
      case SIGALRM: return "it took too long";
      case SIGBUS: return "it shrank while being read";
      case SIGINT:
      case SIGTERM: return "interrupted";
      default: return "it is damaged or needs too much memory";
    }
  }

 private:
  const SymbolizeOptions& options_;
  Fd pipe_;
  Pid pid_ = 0;
};

}  // namespace

void name_in_isolation(std::span<const SymbolizeJob> jobs, const SymbolizeOptions& options,
                       const std::function<void(std::size_t, const FileNames&)>& named) {
  prepare_debuginfod();
  std::size_t done = 0;
  Detail detail = Detail::source;
  while (done < jobs.size()) {
    SymbolizerProcess child(jobs.subspan(done), detail, options);
    while (done < jobs.size()) {
      const auto bytes = child.next_names();
      if (!bytes) break;
      named(done, decode_names(*bytes));
      ++done;
      detail = Detail::source;
    }
    if (done == jobs.size()) break;

    const SymbolizeJob& job = jobs[done];
    const char* cause = child.end();
    if (detail == Detail::source && options.warn)
      options.warn(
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
