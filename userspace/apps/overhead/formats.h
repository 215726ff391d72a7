// The ways to write down an experiment's summary.
#pragma once

#include <string>

#include "apps/overhead/summary.h"
#include "core/base/json_writer.h"

namespace skewless::overhead {

inline constexpr const char* kResultFormat = "skewless-overhead";
// Adding a member keeps the version. Changing what one means raises it.
inline constexpr int kResultVersion = 1;

std::string as_text(const Summary& summary);
std::string as_markdown(const Summary& summary);
std::string as_csv(const Summary& summary);
std::string as_json(const Summary& summary);  // describes this machine too
std::string as_svg(const Summary& summary);

using Format = std::string (*)(const Summary&);
// By the path's extension. Throws a usage error for one that it does not know.
Format format_for(const std::string& path);

// One object, whose members `fill` writes.
std::string json_document(const std::function<void(JsonWriter&)>& fill);
// A member for each measure.
void write_overheads(JsonWriter& json, const Overheads& overheads);

// Text that stays text, in a table's cell too.
std::string markdown_text(std::string_view raw);

// "xz -9 data: 20 rounds"
std::string headline(const Summary& summary, bool with_arguments);

}  // namespace skewless::overhead
