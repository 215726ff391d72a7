skewless_module(kernel USES base elf unwind process recording PACKAGES libbpf LINKS skewless_bpf)
