# Two libraries of one size, so that each is loaded where the other was, with frames of different sizes.
add_workload(plugin_a SHARED SOURCES plugin.c COMPILE -DWORK=work_in_a -DLOCALS=200)
add_workload(plugin_b SHARED SOURCES plugin.c COMPILE -DWORK=work_in_b -DLOCALS=600)
add_workload(plugin_host SOURCES host.c)
add_workload(busy_at_load SHARED SOURCES busy_at_load.c)
