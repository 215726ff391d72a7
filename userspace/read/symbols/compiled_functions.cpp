#include "read/symbols/compiled_functions.h"

#include "read/symbols/debug_files.h"
#include "read/symbols/listing.h"

namespace skewless::symbols {

bool is_file_of(const std::string& path, const recording::Module& module) {
  SymbolizeJob job{module};
  job.module.path = path;
  return module.kind == recording::ModuleKind::file && find_program(job, {}).has_value();
}

std::optional<std::vector<CompiledFunction>> decode_functions(const recording::Module& module,
                                                              std::span<const FileOffset> offsets,
                                                              const SymbolizeOptions& options) {
  const std::optional<FoundFile> program = find_program({module, {.user = user_of(module)}}, options);
  if (!program) return std::nullopt;
  const elf::ElfFile& file = program->elf;
  const unsigned machine = file.header().e_machine;
  if (machine != EM_X86_64 && machine != EM_AARCH64)
    fail("cannot read the instructions of {}: only x86-64 and arm64 are known.", module.path);

  std::vector<CompiledFunction> functions;
  std::vector<FileOffset> to_name;  // for each instruction, its own offset and its callee's
  for (const FunctionCode& code : functions_holding(file, offsets)) {
    CompiledFunction& function = functions.emplace_back(CompiledFunction{code.offset});
    (machine == EM_X86_64 ? unwind::decode_x86 : unwind::decode_arm64)({code.start, code.bytes}, function.instructions);
    for (const unwind::Instruction& instruction : function.instructions) {
      const FileOffset offset = code.offset + (instruction.address - code.start);
      const bool calls = instruction.target != 0 && (instruction.flow == unwind::Instruction::call ||
                                                     instruction.target - code.start >= code.bytes.size());
      to_name.push_back(offset);
      to_name.push_back(calls ? file.to_offset(instruction.target).value_or(offset) : offset);
    }
  }
  std::vector<recording::Name> names = name_offsets(module, to_name, options);
  auto name = names.begin();
  for (CompiledFunction& function : functions) {
    for (std::size_t left = function.instructions.size(); left > 0; --left, name += 2) {
      const bool calls = name[1].offset != name[0].offset && name[1].status == recording::SymbolStatus::named;
      function.places.push_back(std::move(name[0].functions));
      function.callees.push_back(calls ? std::move(name[1].functions.front()) : recording::SourceFrame{});
    }
  }
  return functions;
}

}  // namespace skewless::symbols
