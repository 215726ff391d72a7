#include "read/analysis/wait_names.h"

#include <algorithm>
#include <cctype>

#include "core/base/strings.h"

namespace skewless::analysis {
namespace {

// Whether one of `wanted` is a word of a name in snake case or camel case.
bool has_word(std::string_view name, Texts wanted) {
  std::string word;
  for (std::size_t i = 0; i <= name.size(); ++i) {
    const auto at = [&](std::size_t index) {
      return index < name.size() ? static_cast<unsigned char>(name[index]) : 0;
    };
    const bool begins_word = std::isupper(at(i)) != 0 && (std::islower(at(i - 1)) != 0 || std::islower(at(i + 1)) != 0);
    if (begins_word || std::isalpha(at(i)) == 0) {
      if (std::ranges::count(wanted, word) != 0) return true;
      word.clear();
    }
    if (std::isalpha(at(i)) != 0) word += static_cast<char>(std::tolower(at(i)));
  }
  return false;
}

// The name of a class says little about what one of its methods waits for.
std::string_view unqualified(std::string_view name) { return name.substr(name.find_last_of(":.#") + 1); }

bool names_a_mutex(std::string_view name) {
  for (std::size_t at = 0; (at = name.find("lock", at)) != std::string_view::npos; ++at)
    if (at == 0 || !contains("bcBC", name.substr(at - 1, 1))) return true;
  return contains_any(name, {"Lock", "mutex", "Mutex", "onitorenter", "take_gil", "critical"});
}

bool names_an_event(std::string_view name) {
  if (name.starts_with("sem_") || contains(name, "sem_wait")) return false;
  return name.ends_with("wait") || contains_any(name, {"cond", "Cond", "join", "queue", "Queue", "sleep"});
}

bool takes_a_lock(std::string_view name) {
  return has_word(name, {"lock", "mutex", "rwlock", "spinlock"}) &&
         !has_word(name, {"with", "under", "hold", "holder", "holding", "free"});
}

bool names_a_result(std::string_view name) {
  return has_word(name,
                  {"reply", "response", "result", "future", "connect", "query", "put", "push", "enqueue", "submit"});
}

// With an object, as in serve_page, "serve" names the handler of one request.
bool names_a_client(std::string_view name) {
  return has_word(name, {"accept", "listen", "idle"}) ||
         (has_word(name, {"serve"}) &&
          (name.ends_with("serve") || name.ends_with("Serve") || has_word(name, {"forever", "loop"})));
}

// A function such as write_loop is named for what its thread does once it has work.
bool names_a_step(std::string_view name, Texts steps) {
  return has_word(name, steps) && !has_word(name, {"loop", "thread", "worker", "main"});
}

}  // namespace

WaitNames wait_names(const profile::Profile& profile, const CallSites::Site& site) {
  constexpr std::size_t kCallersThatNameAResult = 3;
  const auto name = [&](profile::FunctionId id) { return bare_name(profile.functions[id].name); };
  const auto calls = [&](const auto& is_wanted) { return std::ranges::any_of(site.callees, is_wanted, name); };
  const std::string_view place = name(site.place.function);
  WaitNames names;

  // The outermost function that says which it is, is believed. Python builds its queues on PyThread_acquire_lock too.
  const auto says = std::ranges::find_if(
      site.callees, [](std::string_view callee) { return names_a_mutex(callee) || names_an_event(callee); }, name);
  names.mutex = profile.functions[site.place.function].name == "[waiting for the GIL]" ||
                (says != site.callees.end() ? names_a_mutex(name(*says))
                                            : names_a_mutex(place) && !place.starts_with("PyThread_acquire_lock"));
  names.join = calls([](std::string_view callee) { return contains(callee, "join"); });
  // What a function calls says more of the wait than its own name does.
  names.client = calls([](std::string_view callee) { return names_a_client(unqualified(callee)); }) ||
                 (names_a_client(unqualified(place)) && !calls(names_a_result));
  if (!site.is_user_code) return names;

  std::vector<profile::FunctionId> own{site.place.function};
  own.insert(own.end(), site.callers.begin(), site.callers.end());
  const bool sleeps = calls([](std::string_view callee) { return has_word(callee, {"sleep"}); });
  names.result = calls(names_a_result);
  for (std::size_t i = 0; i < own.size(); ++i) {
    const std::string_view function = unqualified(name(own[i]));
    if (!sleeps && takes_a_lock(function)) names.lock = own[i];
    if (names_a_step(function, {"commit"})) names.output = true;
    if (i > kCallersThatNameAResult) continue;
    if (names_a_result(function)) names.result = true;
    if (names_a_step(function, {"write", "send", "flush"})) names.output = true;
    if (names_a_step(function, {"sleep", "delay"})) names.pause = true;
  }
  return names;
}

}  // namespace skewless::analysis
