// The table that Go's runtime keeps of its own functions. Stripping leaves it, and Go code has no CFI.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/elf/elf_file.h"

namespace skewless::elf {

// Reads the layouts of Go 1.16 and later. It is a view: the file or the bytes must outlive it. A damaged table gives
// empty or wrong answers, and never a read out of bounds.
class GoTable {
 public:
  enum class Layout : std::uint8_t { go1_16, go1_18, go1_20 };

  static constexpr std::uint8_t kTopFrame = 1;  // where a stack ends, such as runtime.goexit. Flags came in Go 1.17.
  static constexpr std::uint8_t kWritesSp = 2;  // switches stacks, so the deltas hold only until it does

  struct Function {
    ElfAddress entry = 0;
    ElfAddress end = 0;  // the next one's entry, so padding is included
    std::string_view name;
    std::uint8_t flags = 0;
    std::string_view record;  // the runtime's _func, to the end of the table
  };
  // A value that holds for [start, end).
  struct Run {
    ElfAddress start;
    ElfAddress end;
    std::int32_t value;
  };
  struct Place {
    std::string_view function;
    std::string_view file;
    std::uint32_t line;
    std::uint32_t start_line = 0;  // of the function; known from Go 1.20 on
  };

  // Nothing if the file has no Go code. Quick for such a file.
  static std::optional<GoTable> find(const ElfFile& file);
  // The table alone, which does not hold the inlined calls. `text` counts if the header does not give it.
  static std::optional<GoTable> parse(std::string_view bytes, ElfAddress text = 0);

  Layout layout() const { return layout_; }
  std::size_t size() const { return count_; }
  Function function(std::size_t index) const;  // in the order of their addresses
  std::optional<Function> function_at(ElfAddress address) const;

  // How far the stack pointer is below its value at the entry. Empty if the function has no such table.
  std::vector<Run> sp_deltas(const Function& function) const;
  // The function, then those inlined into it at `address`.
  std::vector<Place> places(const Function& function, ElfAddress address) const;
  // If not, code that was inlined has no line and no function of its own.
  bool has_inline_trees() const { return !data_.empty(); }

 private:
  struct InlinedCall {
    std::uint32_t name;
    std::uint32_t caller;      // an offset in the function
    std::uint32_t start_line;  // from Go 1.20
  };
  std::uint64_t word(std::string_view bytes, std::uint64_t index) const;
  ElfAddress entry(std::size_t index) const;
  std::uint32_t field(const Function& function, std::size_t index) const;
  std::size_t fixed_size() const;
  template <typename Visit>
  void decode(std::uint32_t table, const Function& function, Visit visit) const;
  std::int32_t value_at(std::uint32_t table, const Function& function, ElfAddress address) const;
  std::string_view inline_tree(const Function& function) const;
  std::uint32_t inline_indexes(const Function& function) const;
  std::optional<InlinedCall> inlined_call(const Function& function, std::uint32_t index) const;
  void find_runtime_data(const ElfFile& file, ElfAddress table);
  void find_function_data(const ElfFile& file, std::string_view module);
  void use_data_at(const ElfFile& file, ElfAddress address);

  Layout layout_{};
  std::size_t word_size_ = 8;
  std::uint32_t instruction_size_ = 1;
  std::size_t count_ = 0;
  ElfAddress text_ = 0;
  std::string_view names_, units_, files_, values_, functions_;
  // The segment with the inline trees, and what offsets to them count from.
  std::string_view data_;
  ElfAddress data_address_ = 0;
  ElfAddress function_data_ = 0;
};

}  // namespace skewless::elf
