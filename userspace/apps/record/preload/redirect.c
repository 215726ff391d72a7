#include "redirect.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler.h"

/* The loaded files. musl does not export them, and has no RTLD_DEEPBIND either. */
#pragma weak _r_debug
static const struct link_map* first_file(void) { return &_r_debug != NULL ? _r_debug.r_map : NULL; }

static uintptr_t dynamic_value(const struct link_map* file, long tag) {
  for (const ElfW(Dyn)* entry = file->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

/* The dynamic linker has relocated these addresses, unless the section is read-only. */
static void* dynamic_table(const struct link_map* file, long tag) {
  const uintptr_t address = dynamic_value(file, tag);
  return (void*)(address != 0 && address < file->l_addr ? address + file->l_addr : address);
}

static void overwrite(const struct link_map* file, uintptr_t* word, uintptr_t value) {
  Dl_info found = {0};
  if (dladdr(word, &found) == 0) return;
  const uintptr_t page_bytes = (uintptr_t)getpagesize();
  const uintptr_t page = (uintptr_t)word / page_bytes * page_bytes;
  const ElfW(Ehdr)* const header = found.dli_fbase;
  const ElfW(Phdr)* const segments = (const void*)((const char*)header + header->e_phoff);
  long protection = PROT_READ;
  bool is_relro = false;
  for (const ElfW(Phdr)* segment = segments; segment != segments + header->e_phnum; ++segment) {
    const uintptr_t start = file->l_addr + segment->p_vaddr;
    if ((uintptr_t)word - start >= segment->p_memsz) continue;
    if (segment->p_type == PT_GNU_RELRO) is_relro = page + page_bytes <= start + segment->p_memsz;
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) != 0) protection |= PROT_WRITE;
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0) protection |= PROT_EXEC;
  }
  const int before = errno;
  if (syscall(SYS_mprotect, page, page_bytes, protection | PROT_WRITE) == 0) {
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    syscall(SYS_mprotect, page, page_bytes, is_relro ? PROT_READ : protection);
  }
  errno = before;
}

void redirect(const void* code, const char* name, void* ours, void** theirs) {
  Dl_info found = {0};
  if (code == NULL || dladdr(code, &found) == 0) return;
  const struct link_map* file = first_file();
  while (file != NULL && file->l_addr != (uintptr_t)found.dli_fbase) file = file->l_next;
  if (file == NULL) return;
  /* Its header is the numbers of buckets, of symbols that are not hashed, and of words in a filter; and a shift. */
  const uint32_t* const table = dynamic_table(file, DT_GNU_HASH);
  if (table == NULL || table[0] == 0) return;
  const uint32_t* const buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
  const uint32_t* const chains = buckets + table[0];
  ElfW(Sym)* const symbols = dynamic_table(file, DT_SYMTAB);
  const char* const names = dynamic_table(file, DT_STRTAB);
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + (uint8_t)*letter;
  for (uint32_t at = buckets[hash % table[0]]; at != 0; at = (chains[at - table[1]] & 1) != 0 ? 0 : at + 1) {
    ElfW(Sym)* const symbol = &symbols[at];
    void* const address = (void*)(file->l_addr + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
        strcmp(names + symbol->st_name, name) != 0 || (*theirs != NULL && *theirs != address))
      continue;
    *theirs = address;
    overwrite(file, &symbol->st_value, (uintptr_t)ours - file->l_addr);
  }
}

static void rebind_in(const struct link_map* file, long table, long size, const void* theirs, void* ours) {
  const ElfW(Rela)* const relocations = dynamic_table(file, table);
  const size_t count = dynamic_value(file, size) / sizeof *relocations;
  for (size_t at = 0; relocations != NULL && at < count; ++at) {
    if (ELF64_R_SYM(relocations[at].r_info) == 0 || relocations[at].r_offset % sizeof(uintptr_t) != 0) continue;
    uintptr_t* const slot = (uintptr_t*)(file->l_addr + relocations[at].r_offset);
    if (*slot == (uintptr_t)theirs) overwrite(file, slot, (uintptr_t)ours);
  }
}

void rebind(const void* theirs, void* ours) {
  for (const struct link_map* file = first_file(); theirs != NULL && file != NULL; file = file->l_next) {
    rebind_in(file, DT_JMPREL, DT_PLTRELSZ, theirs, ours);
    rebind_in(file, DT_RELA, DT_RELASZ, theirs, ours);
  }
}
