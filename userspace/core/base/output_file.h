// Creating the user's files safely.
#pragma once

#include <string>
#include <string_view>

#include "core/base/fd.h"

namespace skewless {

// A failure that may pass.
class DiskFull : public Error {
  using Error::Error;
};

// For errno. `what` is a path or a description.
[[noreturn]] void fail_to_write(const std::string& what);

// A new file, private to the invoking user and made with that user's rights alone. It is written under a temporary
// name, and never through a link or into a file that exists. Unless it is published, it is removed again.
class OutputFile {
 public:
  // Throws if `path` cannot be created, so construct it before the work that fills it.
  explicit OutputFile(std::string path);
  // One that is in no folder, whatever its path, and that publishing leaves as it is.
  static OutputFile in_memory(std::string path = "memory");
  OutputFile(OutputFile&&) = default;
  OutputFile& operator=(OutputFile other) noexcept;
  ~OutputFile();

  const std::string& path() const { return path_; }
  int fd() const { return file_.get(); }  // open for reading too
  bool is_published() const { return published_; }
  bool is_in_memory() const { return !directory_; }
  // False once the file or its folder has been removed or moved.
  bool is_in_place() const;
  void write(std::string_view bytes);
  void write_copy_of(int fd);

  enum class Existing { keep_as_old, replace };
  // Gives the file its name. What had that name is kept as NAME.old. The file may still be written afterwards.
  void publish(Existing existing = Existing::keep_as_old);
  // Publishes it, or moves it on, under the last component of `path`, in the same directory.
  void rename(const std::string& path);
  // Removes the file, published or not. Its descriptor stays open.
  void remove();

 private:
  OutputFile() = default;

  std::string path_;
  Fd directory_;  // held, so that nothing can redirect the path between creating and publishing
  Fd file_;
  std::string name_;  // the file's present name in the directory
  bool published_ = false;
};

}  // namespace skewless
