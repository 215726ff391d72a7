#include "core/jit/labels.h"

#include <optional>

#include "core/base/strings.h"

namespace skewless::jit {
namespace {

using recording::Language;
constexpr std::size_t kNowhere = std::string_view::npos;

// Takes ":LINE" or ":LINE:COLUMN" off the end.
std::optional<std::uint32_t> take_line(std::string_view& place) {
  std::optional<std::uint32_t> line;
  for (int part = 0; part < 2; ++part) {
    const std::size_t colon = place.rfind(':');
    const auto number = parse_number<std::uint32_t>(place.substr(colon + 1));
    if (colon == kNowhere || !number) break;
    line = number;
    place = place.substr(0, colon);
  }
  return line;
}

JitLabel script(Language language, std::string_view name, std::string_view file = {}, std::uint32_t line = 0) {
  return {language, {std::string(name.empty() ? "(anonymous)" : name), std::string(file), line}, language};
}

// "JS:*name /path/file.js:12:3", "JS:name-7-turbofan"
std::optional<JitLabel> v8_label(std::string_view text) {
  if (!take_prefix(text, {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"}))
    return std::nullopt;
  if (text.ends_with("-liftoff") || text.ends_with("-turbofan")) {
    text = text.substr(0, text.rfind('-'));
    return script(Language::webassembly, text.substr(0, text.rfind('-')));
  }
  if (take_prefix(text, {"~", "^", "+", "*"})) take_prefix(text, {"'"});
  const auto line = take_line(text);
  // Both the name and the path may hold spaces.
  std::size_t space = kNowhere;
  for (const std::string_view start : {" /", " file:", " node:", " http"}) space = std::min(space, text.find(start));
  if (space == kNowhere && line) space = text.rfind(' ');
  if (space == kNowhere) return script(Language::javascript, text);
  return script(Language::javascript, text.substr(0, space), text.substr(space + 1), line.value_or(0));
}

// "Ion: name (https://host/file.js:12:3)", "Baseline: file.js:1:1"
std::optional<JitLabel> spidermonkey_label(std::string_view text) {
  if (take_prefix(text, {"Wasm: ", "WasmBaseline: ", "WasmIon: "})) return script(Language::webassembly, text);
  if (!take_prefix(text, {"Ion: ", "Baseline: ", "Interpreter: ", "BaselineInterpreter: "})) return std::nullopt;
  std::string_view name;
  if (const std::size_t open = text.find(" ("); open != kNowhere && text.ends_with(')')) {
    name = text.substr(0, open);
    text = text.substr(open + 2, text.size() - open - 3);
  }
  const auto line = take_line(text);
  if (!line) return std::nullopt;
  return script(Language::javascript, name, text, *line);
}

// "py::Class.method:/path/file.py"
std::optional<JitLabel> python_label(std::string_view text) {
  if (!take_prefix(text, {"py::"})) return std::nullopt;
  const std::size_t colon = text.find(':');
  return script(Language::python, text.substr(0, colon), colon == kNowhere ? "" : text.substr(colon + 1));
}

// "instance void [Assembly] Space.Class::Method(int32)[OptimizedTier1]"
std::optional<JitLabel> dotnet_label(std::string_view text) {
  const std::size_t method = text.find("::");
  const std::size_t close = text.rfind(')');
  const std::size_t bracket = text.rfind(" [", method);
  const std::size_t assembly_end = text.find("] ", bracket);
  if (method == kNowhere || close == kNowhere || assembly_end > method || close < method || text.starts_with("stub<"))
    return std::nullopt;
  return script(Language::dotnet, text.substr(assembly_end + 2, close - assembly_end - 1));
}

// "int java.lang.String.indexOf(int, int)"
std::optional<JitLabel> java_label(std::string_view text) {
  const std::size_t space = text.find(' ');
  const std::size_t open = text.find('(');
  if (!text.ends_with(')') || open == kNowhere || space > open || text.find(' ', space + 1) < open ||
      text.find('.', space) > open || text.find(':') < open)
    return std::nullopt;
  return script(Language::java, text.substr(space + 1));
}

// "$lists:map/2", "lists:map/2-CodeInfoPrologue", "$global::call_bif_shared". A jitdump leaves out the "$".
std::optional<JitLabel> erlang_label(std::string_view text) {
  const bool is_marked = take_prefix(text, {"$"});
  if (is_marked && text.starts_with("global::"))
    return JitLabel{.function = {std::string(text)}, .runtime = Language::erlang};
  text = without_suffix(text, "-CodeInfoPrologue");
  const std::size_t colon = text.find(':'), slash = text.find_last_not_of("0123456789");
  if (colon >= slash || slash >= text.size() - 1 || text[slash] != '/' || text.find(' ') < colon + 2)
    return std::nullopt;
  return script(Language::erlang, text);
}

}  // namespace

JitLabel parse_jit_label(std::string_view label) {
  if (auto parsed = v8_label(label)) {
    parsed->runtime = Language::javascript;
    return std::move(*parsed);
  }
  if (std::string_view stub = label; take_prefix(stub, {"Builtin:", "BytecodeHandler:", "RegExp:"}))
    return {.function = {std::string(label)}, .runtime = Language::javascript};
  if (auto parsed = spidermonkey_label(label)) {
    parsed->runtime = Language::other;
    return std::move(*parsed);
  }
  for (const auto parse : {python_label, dotnet_label, java_label, erlang_label})
    if (auto parsed = parse(label)) return std::move(*parsed);
  return {.function = {std::string(label)}};
}

}  // namespace skewless::jit
