skewless_module(setup USES pipeline kernel runtimes sources features)
