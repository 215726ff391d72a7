// libFuzzer's entry points: fuzzer --target=NAME [--seed-into=FOLDER] [libFuzzer's options]
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "fuzz/targets.h"

namespace {

const skewless::fuzz::Target* chosen = nullptr;

std::string option(std::span<char*> words, std::string_view prefix) {
  for (const std::string_view word : words)
    if (word.starts_with(prefix)) return std::string(word.substr(prefix.size()));
  return "";
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  const std::span<char*> arguments(*words, static_cast<std::size_t>(*count));
  for (const auto* target : skewless::fuzz::targets())
    if (option(arguments, "--target=") == target->name) chosen = target;
  if (chosen == nullptr) {
    for (const auto* target : skewless::fuzz::targets()) std::puts(target->name);
    std::exit(2);
  }
  if (const std::string folder = option(arguments, "--seed-into="); !folder.empty()) {
    int number = 0;
    for (const std::string& seed : chosen->seeds()) std::ofstream(folder + "/seed-" + std::to_string(++number)) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  chosen->parse({data, size});
  return 0;
}
