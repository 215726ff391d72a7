skewless_module(session USES base process recording kernel runtimes markers collect symbols profile export share)
