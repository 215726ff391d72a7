#include "export/json_writer.h"

#include <rapidjson/writer.h>

#include <array>
#include <cmath>
#include <utility>

#include "base/units.h"

namespace skewless::exporting {

// A stream as RapidJSON wants it.
struct SinkStream {
  using Ch = char;

  void Put(char byte) {
    buffer[used++] = byte;
    if (used == buffer.size()) Flush();
  }
  void Flush() { sink({buffer.data(), std::exchange(used, 0)}); }

  Sink sink;
  std::array<char, 64 * kKiB> buffer;
  std::size_t used = 0;
};

struct JsonWriter::State {
  SinkStream stream;
  rapidjson::Writer<SinkStream> writer{stream};
};

JsonWriter::JsonWriter(Sink sink) : state_(std::make_unique<State>()) { state_->stream.sink = std::move(sink); }

JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  return *this;
}

void JsonWriter::object(const std::function<void()>& members) {
  state_->writer.StartObject();
  members();
  state_->writer.EndObject();
}

void JsonWriter::array(const std::function<void()>& elements) {
  begin_array();
  elements();
  end_array();
}

void JsonWriter::value(std::string_view text) {
  state_->writer.String(text.empty() ? "" : text.data(), static_cast<rapidjson::SizeType>(text.size()));
}

void JsonWriter::value(bool truth) { state_->writer.Bool(truth); }

void JsonWriter::value(double number) { std::isfinite(number) ? state_->writer.Double(number) : state_->writer.Null(); }

void JsonWriter::value(std::nullptr_t) { state_->writer.Null(); }

void JsonWriter::integer(std::int64_t number) { state_->writer.Int64(number); }

void JsonWriter::begin_array() { state_->writer.StartArray(); }

void JsonWriter::end_array() { state_->writer.EndArray(); }

}  // namespace skewless::exporting
