// What `annotate` prints.
#pragma once

#include "analysis/annotation.h"
#include "export/text_writer.h"
#include "symbols/listing.h"
#include "symbols/source_file.h"

namespace skewless::exporting {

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

}  // namespace skewless::exporting
