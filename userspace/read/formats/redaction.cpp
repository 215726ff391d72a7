#include "read/formats/redaction.h"

#include <fmt/format.h>

#include <cctype>
#include <map>
#include <set>

#include "core/base/strings.h"
#include "core/recording/reader.h"
#include "core/recording/writer.h"
#include "read/analysis/call_sites.h"
#include "read/profile/catalog.h"
#include "read/profile/namesakes.h"

namespace skewless::formats {
namespace {

using namespace recording;

bool is_in_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

void for_each_source_frame(Record& record, const std::function<void(SourceFrame&)>& visit) {
  if (auto* name = std::get_if<Name>(&record))
    for (SourceFrame& frame : name->functions) visit(frame);
  if (auto* code = std::get_if<JitCode>(&record)) visit(code->function);
  if (auto* code = std::get_if<ScriptCode>(&record)) visit(code->function);
}

class Redactor {
 public:
  // Every record must be surveyed before the first is redacted.
  void survey(Record record) {
    if (const auto* capture = std::get_if<Capture>(&record)) host_ = capture->host;
    if (const auto* module = std::get_if<Module>(&record)) {
      note_folder(module->path);
      if (module->kind == ModuleKind::kernel) kernel_modules_.insert(module->id);
    }
    for_each_source_frame(record, [&](const SourceFrame& frame) {
      for (const std::string& path : {frame.file, frame.declared_file})
        if (paths_by_base_name_[std::string(base_name(path))].try_emplace(path).second) note_folder(path);
    });
  }

  Record redacted(Record record) {
    for_each_source_frame(record, [&](SourceFrame& frame) {
      frame.function = without_folders(frame.function);
      frame.file = source_file(frame.file);
      frame.declared_file = source_file(frame.declared_file);
    });
    std::visit([this](auto& each) { this->redact(each); }, record);
    return record;
  }

 private:
  void redact(Capture& capture) const {
    capture.host.clear();
    capture.target = text(profile::without_arguments(capture.target));
    // What is left of a relative path, or of one that a shell's quotes enclose.
    if (const std::size_t slash = capture.target.rfind('/'); slash != std::string::npos)
      capture.target.erase(0, slash + 1).insert(0, capture.target.ends_with('\'') ? "'" : "");
    capture.imported_from = text(capture.imported_from);
    for (Label& label : capture.labels) label.value = text(label.value);
    for (std::string& event : capture.events) event = without_folders(event);
  }
  static void redact(Process& process) {
    process.command.clear();
    process.cgroup = {};
  }
  static void redact(Module& module) { module.path = std::string(base_name(module.path)); }
  void redact(Frame& frame) { hide_address(frame.module, frame.offset); }
  void redact(Name& name) { hide_address(name.module, name.offset); }
  void redact(Notice& notice) const { notice.text = text(notice.text); }
  void redact(Marker& marker) const {
    for (std::string* part : {&marker.name, &marker.category, &marker.text}) *part = text(*part);
  }
  void redact(TaskRun& run) const {
    for (Label& label : run.labels) label.value = text(label.value);
  }
  static void redact(auto&) {}

  // They would give away where the kernel was loaded.
  void hide_address(ModuleId module, std::uint64_t& address) {
    if (kernel_modules_.contains(module))
      address = kernel_addresses_.try_emplace(address, kernel_addresses_.size() + 1).first->second;
  }

  void note_folder(std::string_view path) {
    const std::size_t first = path.find('/');
    if (first == std::string_view::npos) return;
    for (std::size_t slash = path.find(' ', first); (slash = path.find('/', slash)) != std::string_view::npos; ++slash)
      folders_with_blanks_.emplace(path.substr(first, slash + 1 - first));
  }

  // Files of one name stay apart, in folders that are only numbers. A runtime's own files stay known as such.
  const std::string& source_file(const std::string& path) {
    const auto [found, is_new] = source_files_.try_emplace(path, path);
    if (!is_new || path.find('/') == std::string::npos) return found->second;
    const std::string name(base_name(path));
    std::map<std::string, std::size_t>& namesakes = paths_by_base_name_.at(name);
    if (std::size_t count = 0; namesakes.begin()->second == 0)
      for (auto& [namesake, number] : namesakes) number = ++count;
    std::string folder(analysis::runtime_folder_of(path));
    if (folder.starts_with('/') && !folder.ends_with('/')) folder += '/';
    if (const std::string_view opening = profile::opening_of(path); !opening.starts_with(folder) || folder.empty())
      folder.insert(0, opening);
    if (namesakes.size() > 1) folder += fmt::format("{}/", namesakes.at(path));
    return found->second = folder + name;
  }

  // Takes the folders out of whatever looks like a path from the root, or from here. A blank ends a path, unless the
  // recording has a file in such a folder.
  std::string without_folders(std::string text) const {
    constexpr std::string_view kBeforePath = " \t\n\"'`([{<:=,;@";
    constexpr const char* kAfterPath = " \t\n\"'`)]}>,;";
    for (std::size_t slash = text.find('/'); slash != std::string::npos; slash = text.find('/', slash + 1)) {
      const std::size_t start = slash == 0 ? 0 : text.find_last_not_of(".~", slash - 1) + 1;
      if (start > 0 && kBeforePath.find(text[start - 1]) == std::string_view::npos) continue;
      std::size_t known = slash;
      for (const std::string& folder : folders_with_blanks_)
        if (text.compare(slash, folder.size(), folder) == 0) known = std::max(known, slash + folder.size() - 1);
      const std::size_t last = text.rfind('/', text.find_first_of(kAfterPath, known));
      if (last == slash) continue;
      text.erase(start, last + 1 - start);
      slash = start;
    }
    return text;
  }

  // Free text, which may also name the host, with or without its domain.
  std::string text(const std::string& original) const {
    constexpr std::string_view kInstead = "[host]";
    std::string text = without_folders(original);
    for (const std::string& host : {host_, host_.substr(0, host_.find('.'))})
      for (std::size_t at = host.empty() ? std::string::npos : text.find(host); at != std::string::npos;
           at = text.find(host, at + 1))
        if ((at == 0 || !is_in_word(text[at - 1])) && !is_in_word(text[at + host.size()])) {
          text.replace(at, host.size(), kInstead);
          at += kInstead.size() - 1;
        }
    return text;
  }

  std::string host_;
  std::set<ModuleId> kernel_modules_;
  std::set<std::string> folders_with_blanks_;
  std::map<std::string, std::map<std::string, std::size_t>> paths_by_base_name_;  // and their numbers, once needed
  std::map<std::string, std::string> source_files_;
  std::map<std::uint64_t, std::uint64_t> kernel_addresses_;
};

}  // namespace

std::string write_redacted(int fd, const std::string& name, const std::vector<recording::Record>& new_names,
                           const Sink& sink) {
  const auto visit_all = [&](recording::Parts parts, const std::function<void(const recording::Record&)>& visit) {
    const recording::ReadResult result = recording::read(fd, name, visit, parts);
    for (const recording::Record& record : new_names) visit(record);
    return result.warning;
  };
  Redactor redactor;
  visit_all(recording::Parts::without_samples, [&](const recording::Record& record) { redactor.survey(record); });
  sink(recording::file_header());
  recording::Writer writer(sink);
  std::string warning =
      visit_all(recording::Parts::all, [&](const recording::Record& record) { writer.add(redactor.redacted(record)); });
  writer.flush();
  return warning;
}

}  // namespace skewless::formats
