// Node's V8. bpf/runtimes/v8.h reads its frames.
#include "capture/runtimes/common/kinds.h"
#include "capture/runtimes/v8/frames.h"
#include "v8_reader.skel.h"

namespace skewless::runtimes::v8 {
namespace {

std::optional<Attachment> attach(const elf::ElfFile& file, Address bias, const ReadMemory& read) {
  Attachment attachment{version_name(file)};
  std::optional<Build> build = read_build(file);
  if (!build) return attachment;
  if (build->is_untested) attachment.version += " (untested)";
  attachment.layout = to_script_layout(build->layout);
  // The builtins are in the file, but have no unwind tables either.
  attachment.vm_code = {.also_undescribed = 1, .has_frame_pointers = 1};
  attachment.resolver = make_resolver(std::move(*build), bias, read);
  return attachment;
}

}  // namespace
}  // namespace skewless::runtimes::v8

const skewless::runtimes::InterpreterKind skewless::runtimes::kV8{.name = "Node",
                                                                  .language = recording::Language::javascript,
                                                                  .command = "node",
                                                                  .exported_symbol = "_ZN2v82V810GetVersionEv",
                                                                  .inspect = nullptr,
                                                                  .decode_lines = nullptr,
                                                                  .top_level_name = "(anonymous)",
                                                                  .object = v8_reader__elf_bytes,
                                                                  .begin = v8_begin,
                                                                  .step = v8_step,
                                                                  .attach = v8::attach,
                                                                  .keeps_records = true};
