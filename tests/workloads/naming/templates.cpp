// Templates, lambdas and exceptions, so that an optimized build has deep inlining and split functions.
#include <algorithm>
#include <deque>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <unordered_map>

namespace words {
namespace {

struct Counter {
  void add(const std::string& word) { ++counts[word]; }
  std::unordered_map<std::string, int> counts;
};

}  // namespace

template <typename Value>
std::string ranking(const std::map<std::string, Value>& values) {
  struct ByValue {
    bool operator()(const std::pair<std::string, Value>& a, const std::pair<std::string, Value>& b) const {
      return a.second > b.second;
    }
  };
  std::deque<std::pair<std::string, Value>> sorted(values.begin(), values.end());
  std::stable_sort(sorted.begin(), sorted.end(), ByValue());
  std::ostringstream text;
  for (const auto& [word, value] : sorted) text << word << ' ' << value << '\n';
  return text.str();
}

}  // namespace words

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only its code is of interest
  const auto counter = std::make_shared<words::Counter>();
  const std::regex word(argc > 1 ? argv[1] : "[a-z]+");
  const std::function<void(const std::string&)> count = [&](const std::string& line) {
    std::for_each(std::sregex_iterator(line.begin(), line.end(), word), {},
                  [&](const std::smatch& match) { counter->add(match.str()); });
  };
  for (std::string line; std::getline(std::cin, line);) count(line);
  std::cout << words::ranking(std::map<std::string, int>(counter->counts.begin(), counter->counts.end()));
  return 0;
}
