if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_workload(compat32 SOURCES compat32.c COMPILE -m32 -fno-pic -O0 -fno-omit-frame-pointer -fno-stack-protector
                        LINK -m32 -static -nostdlib)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_workload(signed_stacks SOURCES ../hard_stacks.c COMPILE -mbranch-protection=pac-ret+leaf)
endif()
