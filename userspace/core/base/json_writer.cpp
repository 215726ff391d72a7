#include "core/base/json_writer.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <cmath>
#include <utility>

#include "core/base/units.h"

namespace skewless {

// RapidJSON writes fastest into its own buffer.
struct JsonWriter::State {
  Sink sink;
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer{buffer};

  void after_value() {
    if (buffer.GetSize() < 64 * kKiB && !writer.IsComplete()) return;
    sink({buffer.GetString(), buffer.GetSize()});
    buffer.Clear();
  }
};

JsonWriter::JsonWriter(Sink sink) : state_(std::make_unique<State>()) { state_->sink = std::move(sink); }

JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  return *this;
}

void JsonWriter::object(const std::function<void()>& members) {
  state_->writer.StartObject();
  members();
  state_->writer.EndObject();
  state_->after_value();
}

void JsonWriter::array(const std::function<void()>& elements) {
  begin_array();
  elements();
  end_array();
}

void JsonWriter::value(std::string_view text) {
  state_->writer.String(text.empty() ? "" : text.data(), static_cast<rapidjson::SizeType>(text.size()));
  state_->after_value();
}

void JsonWriter::value(bool truth) {
  state_->writer.Bool(truth);
  state_->after_value();
}

void JsonWriter::value(double number) {
  std::isfinite(number) ? state_->writer.Double(number) : state_->writer.Null();
  state_->after_value();
}

void JsonWriter::value(std::nullptr_t) {
  state_->writer.Null();
  state_->after_value();
}

void JsonWriter::written(std::string_view elements) {
  state_->writer.RawValue("", 0, rapidjson::kNumberType);  // for the comma: it would copy a byte at a time
  elements.copy(state_->buffer.Push(elements.size()), elements.size());
  state_->after_value();
}

void JsonWriter::integer(std::int64_t number) {
  state_->writer.Int64(number);
  state_->after_value();
}

void JsonWriter::begin_array() { state_->writer.StartArray(); }

void JsonWriter::end_array() {
  state_->writer.EndArray();
  state_->after_value();
}

}  // namespace skewless
