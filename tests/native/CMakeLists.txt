# Each *_test.cpp is a program, and each *_fuzz.cpp a program that fuzz_main.cpp drives.
file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzz.cpp)
add_library(fuzz_main OBJECT fuzz_main.cpp)

enable_testing()
foreach(source IN LISTS tests fuzzers)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE hans_cpu hans_tiling)
  if(source IN_LIST fuzzers)
    target_link_libraries(${name} PRIVATE fuzz_main)
  endif()
  add_test(NAME ${name} COMMAND ${name})
endforeach()

file(GLOB simulator_kernels CONFIGURE_DEPENDS ../simulator/kernels/*.cpp)
target_sources(simulator_fuzz PRIVATE ${simulator_kernels})
target_link_libraries(simulator_fuzz PRIVATE hans_sim)
