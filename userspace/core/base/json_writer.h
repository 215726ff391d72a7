// JSON, streamed to a sink. RapidJSON does the work; it is kept out of this header.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "core/base/sink.h"

namespace skewless {

class JsonWriter {
 public:
  // The sink has everything once the outermost value is closed. Strings must be valid UTF-8.
  explicit JsonWriter(Sink sink);
  ~JsonWriter();

  JsonWriter& key(std::string_view name);
  void object(const std::function<void()>& members);
  void array(const std::function<void()>& elements);

  void value(std::string_view text);
  void value(const char* text) { value(std::string_view(text)); }
  void value(bool truth);
  void value(double number);  // null if it is not finite
  void value(std::nullptr_t);
  template <std::integral Integer>
  void value(Integer number) {
    integer(static_cast<std::int64_t>(number));
  }

  template <typename Value>
  void value(const std::optional<Value>& content) {
    content ? value(*content) : value(nullptr);
  }

  template <typename Value>
  void field(std::string_view name, const Value& content) {
    key(name).value(content);
  }
  // Values of the present array that are JSON already, with commas between them. It is for millions of numbers.
  void written(std::string_view elements);
  // An array of these values.
  template <typename... Cells>
  void row(const Cells&... cells) {
    begin_array();
    (value(cells), ...);
    end_array();
  }
  // An array with one value for each item.
  template <typename Items, typename ValueOf = std::identity>
  void values(const Items& items, const ValueOf& value_of = {}) {
    begin_array();
    for (const auto& item : items) value(std::invoke(value_of, item));
    end_array();
  }

  // An array with one object for each item.
  template <typename Items, typename Members>
  void objects(const Items& items, const Members& members) {
    begin_array();
    for (const auto& item : items) object([&] { members(item); });
    end_array();
  }

 private:
  void integer(std::int64_t number);
  void begin_array();
  void end_array();

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skewless
