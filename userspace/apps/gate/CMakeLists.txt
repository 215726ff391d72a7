skewless_module(gate USES base recording sources profile analysis report overhead)
