// The ways to write down what the gate has found.
#pragma once

#include <string>

#include "apps/gate/gate.h"
#include "read/report/text_writer.h"

namespace skewless::gate {

// One or two sentences: the outcome and, if it is unclear, what it would take.
std::string verdict_text(const Result& result);

void write_text(const Result& result, const report::TextWriter& out);
// For a pull request's comment. It leaves out the commands, which may hold secrets.
std::string as_markdown(const Result& result);
std::string as_json(const Result& result);

}  // namespace skewless::gate
