#include "apps/cli/input_files.h"

#include <fcntl.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <filesystem>

#include "core/base/files.h"
#include "core/base/system.h"
#include "core/base/user.h"

namespace skewless::cli {
namespace {

std::string first_and_more(const std::string& first, std::size_t count) {
  return count == 1 ? first : fmt::format("{} and {} more", first, count - 1);
}

}  // namespace

Fd InputFile::open() const {
  if (held) return Fd(check(fcntl(held.get(), F_DUPFD_CLOEXEC, 0), "open " + path));
  if (Fd file = open_regular(path)) return file;
  if (errno == ENOENT) throw Removed{};
  return profile::open_recording(path);
}

InputFiles::InputFiles(const std::vector<std::string>& paths) : name(first_and_more(paths.front(), paths.size())) {
  for (const std::string& path : paths) {
    if (std::error_code error; std::filesystem::is_directory(path, error)) {
      add_folder(path);
      continue;
    }
    Fd file = profile::open_recording(path);
    is_one_file = paths.size() == 1;
    all.push_back({path, is_one_file ? std::move(file) : Fd()});
  }
  if (all.empty() && !failures.empty()) throw Error(failures.front());
  if (all.empty()) fail_usage("there is no .skl recording in {}. 'skewless record --every' fills a folder.", name);
  if (!invoking_user() || is_one_file) return;
  raise_limit(RLIMIT_NOFILE);
  for (InputFile& file : all) {
    file.held = open_regular(file.path);
    if (!file.held && errno == EMFILE)
      fail("cannot hold {} recordings open to read them without root: {}. Name fewer, or read them as their owner.",
           all.size(), reason(errno));
  }
}

InputFiles::InputFiles(std::vector<InputFile> surveyed)
    : name(first_and_more(surveyed.front().path, surveyed.size())),
      is_one_file(surveyed.size() == 1),
      all(std::move(surveyed)),
      is_surveyed_(true) {}

// It follows no link to another folder.
void InputFiles::add_folder(const std::string& path) {
  std::error_code error;
  std::vector<std::string> folders;
  for (std::filesystem::directory_iterator entry(path, error); entry != decltype(entry)(); entry.increment(error)) {
    std::error_code gone;
    if (!entry->is_symlink(gone) && entry->is_directory(gone))
      folders.push_back(entry->path());
    else if (boost::iends_with(entry->path().native(), ".skl"))
      all.push_back({entry->path()});
  }
  if (error) {
    ++counts.unreadable;
    failures.push_back(fmt::format("cannot list {}: {}.", path, reason(error.value())));
  }
  for (const std::string& folder : folders) add_folder(folder);
}

void InputFiles::survey(const ReadOptions& options) {
  if (std::exchange(is_surveyed_, true)) return;
  for (InputFile& file : all) {
    try {
      Fd opened = file.open();
      if (importing::is_perf_data(opened.get())) {
        file.held = importing::convert_perf_data(opened.get(), file.path, options.perf_data, options.symbolize);
        file.is_converted = true;
      }
      file.listing.emplace(file.path, recording::read_outline((file.held ? file.held : opened).get(), file.path));
    } catch (const InputFile::Removed&) {
      ++counts.removed;
    } catch (const Error& error) {
      if (is_one_file) throw;
      ++counts.unreadable;
      failures.emplace_back(error.what());
    }
  }
  std::erase_if(all, [](const InputFile& file) { return !file.listing; });
  if (all.empty()) fail_unreadable(failures);
  std::ranges::sort(all, {}, [](const InputFile& file) {
    return std::tuple(file.listing->start, file.listing->end, file.listing->origin.host.empty(),
                      std::string_view(file.path));
  });
}

profile::TimeSpan InputFiles::span() const {
  profile::TimeSpan span{all.front().listing->start, all.front().listing->end};
  for (const InputFile& file : all) span.until = std::max(span.until, file.listing->end);
  return span;
}

void InputFiles::fail_unreadable(const std::vector<std::string>& causes) const {
  fail("no recording in {} can be read: {}", name, causes.empty() ? "they were removed meanwhile." : causes[0]);
}

}  // namespace skewless::cli
