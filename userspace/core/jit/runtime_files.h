// Runtimes that are known by the names of their files.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace skewless::jit {

struct RuntimeFile {
  enum class Names : std::uint8_t { from_memory, with_jit_option, never };

  std::string_view file;  // without a version or an extension
  std::string_view name;
  Names names = Names::never;  // where those of its functions come from

  bool heeds_jit_option() const { return names != Names::never; }
};

// `file_name` has no folder. Null for any other file.
inline const RuntimeFile* runtime_of_file(std::string_view file_name) {
  using enum RuntimeFile::Names;
  static constexpr RuntimeFile kFiles[]{{"node", "Node.js", from_memory},
                                        {"nodejs", "Node.js", from_memory},
                                        {"libnode", "Node.js", from_memory},
                                        {"libjvm", "Java", from_memory},
                                        {"libcoreclr", ".NET", with_jit_option},
                                        {"beam", "Erlang", with_jit_option},
                                        {"libxul", "Firefox", with_jit_option},
                                        {"perl", "Perl"},
                                        {"libperl", "Perl"},
                                        {"lua", "Lua"},
                                        {"liblua", "Lua"},
                                        {"luajit", "Lua"},
                                        {"libluajit", "Lua"},
                                        {"bash", "Bash"},
                                        {"dash", "Dash"},
                                        {"zsh", "Zsh"},
                                        {"libR", "R"},
                                        {"libtcl", "Tcl"},
                                        {"pypy", "PyPy"},
                                        {"libpypy", "PyPy"}};
  const auto* found =
      std::ranges::find(kFiles, file_name.substr(0, file_name.find_first_of(".-0123456789")), &RuntimeFile::file);
  return found != std::end(kFiles) ? found : nullptr;
}

}  // namespace skewless::jit
