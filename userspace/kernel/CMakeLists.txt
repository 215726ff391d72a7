skewless_module(kernel USES base unwind process PACKAGES libbpf LINKS skewless_bpf)
