# The BPF programs.
