// Makes libbpf, and so the product's own loading code, speak to the verifier of another kernel.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace skewless::verifiers {

struct Verdict {
  std::string program;  // cut short, as the kernel has it
  bool accepted = false;
  unsigned instructions = 0;  // that the verifier went through
  std::string log;            // its end, if the program was rejected
};

// From here on, bpf() and the kernel's BTF are those in this folder of library/build.py's.
void use_kernel(const std::filesystem::path& folder);
// Where libbpf is asked to open the first object, it opens the second, which may be for another architecture.
void replace_object(std::string original, std::string replacement);

// Since the last call.
std::vector<Verdict> take_verdicts();
// The tracepoints to which no program could be attached, since the last call.
std::vector<std::string> take_refused_tracepoints();

}  // namespace skewless::verifiers
