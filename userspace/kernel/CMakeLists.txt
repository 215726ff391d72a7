skewless_module(kernel USES base process PACKAGES libbpf LINKS skewless_bpf)
