// What `annotate` prints.
#pragma once

#include "read/analysis/annotation.h"
#include "read/report/text_writer.h"
#include "read/symbols/listing.h"
#include "read/symbols/source_file.h"

namespace skewless::report {

// A function's time, with what could be found of its source and instructions.
struct AnnotatedFunction {
  std::string name;
  analysis::Annotation time;
  std::map<profile::FileId, symbols::SourceFile> sources;
  std::map<profile::LibraryId, std::vector<symbols::ListedInstruction>> listings;
  std::vector<std::string> warnings;
};

// Rows that lie more than `context` from one with samples are left out.
void write_annotation_text(const profile::Profile& profile, const AnnotatedFunction& function, std::size_t context,
                           const TextWriter& out);
void write_annotation_json(const profile::Profile& profile, const AnnotatedFunction& function, const Sink& sink);

}  // namespace skewless::report
