#include "replay/stepped_process.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <sstream>

#include "core/base/files.h"
#include "core/unwind/luajit.h"

namespace skewless::test {
namespace {

skl_registers registers_of(Pid pid) {
  user_regs_struct r{};
  iovec place{&r, sizeof r};
  check(ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &place), "read registers");
#if SKL_ARM64
  skl_registers registers{r.pc, {}};
  std::ranges::copy(r.regs, registers.by_dwarf_number);
  registers.by_dwarf_number[SKL_REGISTER_SP] = r.sp;
  return registers;
#else
  return {
      r.rip,
      {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15}};
#endif
}

}  // namespace

SteppedProcess::SteppedProcess(const std::vector<std::string>& command, std::string variable)
    : program_(command.front()) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  pid_ = check(fork(), "fork");
  if (pid_ == 0) {
    char* environment[] = {variable.empty() ? nullptr : variable.data(), nullptr};
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execve(words[0], words.data(), environment);
    _exit(kExitNotFound);
  }
  REQUIRE(wait_for_stop());
  memory_ = Fd(check(open(fmt::format("/proc/{}/mem", pid_).c_str(), O_RDONLY | O_CLOEXEC), "open its memory"));
  read_regions();
}

SteppedProcess::~SteppedProcess() {
  if (has_exited_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SteppedProcess::wait_for_stop() {
  int status = 0;
  check(waitpid(pid_, &status, 0), "wait");
  has_exited_ = !WIFSTOPPED(status);
  if (has_exited_) {
    CHECK(status == 0);
    return false;
  }
  pending_signal_ = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
  registers_ = registers_of(pid_);
  return true;
}

Address SteppedProcess::address_of(const std::string& function) {
  Address found = 0;
  Dwfl_Module* program = dwfl_addrmodule(libdw_.get(), std::ranges::find(regions_, program_, &Region::path)->start);
  for (int i = 0; i < dwfl_module_getsymtab(program); ++i) {
    GElf_Sym symbol;
    Address address = 0;
    const char* name = dwfl_module_getsym_info(program, i, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && name == function) found = address;
  }
  REQUIRE(found != 0);
  return found;
}

void SteppedProcess::run_to_main() {
  REQUIRE(run_to(address_of("main")));
  read_regions();
}

bool SteppedProcess::run_to(Address address) {
  constexpr std::uint64_t kBreakpoint = SKL_ARM64 ? 0xd4200000 : 0xcc;
  constexpr std::uint64_t kReplacedBits = SKL_ARM64 ? 0xffffffff : 0xff;
  const std::uint64_t original = word_at(address);
  if (registers_.pc == address && !step()) return false;
#if !SKL_ARM64
  // A program that saves and restores its flags while it is stepped makes the trap flag its own.
  constexpr long kTrapFlag = 0x100;
  constexpr std::size_t kFlagsAt = offsetof(user_regs_struct, eflags);
  check(ptrace(PTRACE_POKEUSER, pid_, kFlagsAt, ptrace(PTRACE_PEEKUSER, pid_, kFlagsAt, 0) & ~kTrapFlag),
        "stop stepping");
#endif
  check(ptrace(PTRACE_POKETEXT, pid_, address, (original & ~kReplacedBits) | kBreakpoint), "set a breakpoint");
  do {
    check(ptrace(PTRACE_CONT, pid_, 0, pending_signal_), "run to a breakpoint");
    if (!wait_for_stop()) return false;
  } while (pending_signal_ != 0);
  check(ptrace(PTRACE_POKETEXT, pid_, address, original), "remove a breakpoint");
#if !SKL_ARM64
  check(ptrace(PTRACE_POKEUSER, pid_, offsetof(user_regs_struct, rip), address), "go back over a breakpoint");
#endif
  registers_ = registers_of(pid_);
  return true;
}

bool SteppedProcess::step() {
  entered_handler_ = pending_signal_ != 0;
  check(ptrace(PTRACE_SINGLESTEP, pid_, 0, pending_signal_), "step");
  if (!wait_for_stop()) return false;
  const Region* region = region_at(registers_.pc);
  if (region == nullptr || !region->is_executable || region_at(registers_.by_dwarf_number[SKL_REGISTER_SP]) == nullptr)
    read_regions();
  return true;
}

void SteppedProcess::read_regions() {
  regions_.clear();
  std::istringstream lines(slurp(fmt::format("/proc/{}/maps", pid_)));
  for (std::string line; std::getline(lines, line);) {
    Region region{};
    std::string permissions;
    std::string unused;
    char dash = 0;
    std::istringstream(line) >> std::hex >> region.start >> dash >> region.end >> permissions >> region.offset >>
        unused >> unused >> region.path;
    region.is_executable = permissions[2] == 'x';
    regions_.push_back(region);
  }

  static const Dwfl_Callbacks callbacks{.find_elf = dwfl_linux_proc_find_elf,
                                        .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*,
                                                             const char*, GElf_Word, char**) { return -1; }};
  libdw_.reset(dwfl_begin(&callbacks));
  REQUIRE(dwfl_linux_proc_report(libdw_.get(), pid_) == 0);
  REQUIRE(dwfl_report_end(libdw_.get(), nullptr, nullptr) == 0);
  REQUIRE(dwfl_linux_proc_attach(libdw_.get(), pid_, true) == 0);
}

const SteppedProcess::Region* SteppedProcess::region_at(Address address) const {
  for (const Region& region : regions_)
    if (region.start <= address && address < region.end) return &region;
  return nullptr;
}

const CompiledFile& SteppedProcess::file_of(const Region& region) {
  if (const auto known = files_.find(region.path); known != files_.end()) return known->second;
  std::string image =
      region.path == "[vdso]" ? read_at(memory_.get(), region.start, region.end - region.start) : slurp(region.path);
  return files_.try_emplace(region.path, std::move(image)).first->second;
}

std::uint64_t SteppedProcess::word_at(Address address) const {
  std::uint64_t word = 0;
  return pread(memory_.get(), &word, sizeof word, static_cast<off_t>(address)) == sizeof word ? word : 0;
}

Walked SteppedProcess::walk() {
  // The stack in use, and the main one, which a handler on an alternate stack leads back to.
  constexpr std::uint64_t kMainStackBytes = 16 * kKiB;
  const Address low = registers_.by_dwarf_number[SKL_REGISTER_SP] - SKL_RED_ZONE;
  const Address main_end = std::ranges::find(regions_, "[stack]", &Region::path)->end;
  const Region* own = region_at(low);
  const bool is_alternate = own != nullptr && own->end != main_end;
  const std::string in_use = read_at(memory_.get(), low, (is_alternate ? own->end : main_end) - low);
  const std::string main = read_at(memory_.get(), main_end - kMainStackBytes, is_alternate ? kMainStackBytes : 0);
  const unwind::StackRange stack[] = {{low, in_use}, {main_end - kMainStackBytes, main}};

  const auto find_rule = [&](Address address) -> std::optional<skl_rule> {
    const Region* region = region_at(address);
    if (region == nullptr || !region->is_executable) return std::nullopt;
    if (region->path.empty()) {
      const std::string header = read_at(memory_.get(), region->start, unwind::kLuajitHeaderBytes);
      if (!unwind::holds_luajit_traces(header, region->end - region->start)) return skl_rule{};
      return unwind::luajit_trace_rule();
    }
    return file_of(*region).rule_at_offset(region->offset + (address - region->start));
  };
  const unwind::CodeMemory code{
      [&](Address address) { return region_at(address) != nullptr && region_at(address)->is_executable; },
      [&](Address address, std::span<char> to) {
        return read_at(memory_.get(), address, to.size()).copy(to.data(), to.size()) == to.size();
      }};
  skl_frame frame;
  skl_first_frame(&registers_, &frame);
  Walked walked;
  walked.end = unwind::walk(frame, &registers_, stack, find_rule, code, walked.frames);
  return walked;
}

std::vector<Address> SteppedProcess::walk_with_libdw() {
  std::vector<Address> frames;
  const auto add = [](Dwfl_Frame* frame, void* list) -> int {
    Dwarf_Addr pc = 0;
    bool is_interrupted = false;
    if (!dwfl_frame_pc(frame, &pc, &is_interrupted)) return DWARF_CB_ABORT;
    auto& so_far = *static_cast<std::vector<Address>*>(list);
    so_far.push_back(pc - !is_interrupted);
    return so_far.size() < SKL_MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(libdw_.get(), pid_, add, &frames);
  return frames;
}

bool SteppedProcess::has_cfi(const std::vector<Address>& frames) {
  return std::ranges::all_of(frames, [&](Address address) {
    Dwarf_Addr bias = 0;
    Dwarf_CFI* cfi = dwfl_module_eh_cfi(dwfl_addrmodule(libdw_.get(), address), &bias);
    Dwarf_Frame* row = nullptr;
    const bool found = dwarf_cfi_addrframe(cfi, address - bias, &row) == 0;
    free(row);
    return found;
  });
}

std::string SteppedProcess::name_of(Address address) {
  const char* name = dwfl_module_addrname(dwfl_addrmodule(libdw_.get(), address), address);
  return name == nullptr ? "" : name;
}

std::string SteppedProcess::describe(const std::vector<Address>& frames) {
  std::string text;
  for (const Address address : frames) {
    const Region* region = region_at(address);
    text += region == nullptr ? fmt::format("\n  {:#x}", address)
                              : fmt::format("\n  {}+{:#x} {}", region->path, region->offset + address - region->start,
                                            name_of(address));
  }
  return text;
}

}  // namespace skewless::test
