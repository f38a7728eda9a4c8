# hans_sim is the AscendC simulator. Whatever links it compiles kernels against it.
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(hans_sim STATIC ${sources})
target_include_directories(hans_sim PUBLIC include)
# No fused multiply-add, so that results are the same on every host.
target_compile_options(hans_sim PUBLIC -ffp-contract=off)
target_link_libraries(hans_sim PUBLIC Threads::Threads)
set_source_files_properties(vector/elementwise.cpp vector/sort.cpp registers/arithmetic.cpp
                            registers/operation.cpp PROPERTIES COMPILE_OPTIONS -O3)

if(HANS_NPU_PYTHON)
  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/op_host/launch/*.cpp")
  # A wheel is built elsewhere than the source tree, and goes without the tests' kernels.
  if(HANS_NPU_PACKAGE_DIR STREQUAL "${PROJECT_SOURCE_DIR}/python/hans_npu")
    file(GLOB test_kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/*/kernels/*.cpp"
         "${PROJECT_SOURCE_DIR}/tests/*/kernels/a950/*.cpp")
  endif()
  set(a950_kernels ${kernels} ${test_kernels})
  list(FILTER a950_kernels INCLUDE REGEX "/a950/[^/]*$")
  set_property(SOURCE ${a950_kernels} PROPERTY COMPILE_DEFINITIONS HANS_NPU_ARCH=3510)
  hans_npu_add_module(_sim module.cpp ${kernels} ${test_kernels})
  # The entries that both chips share are compiled a second time, for the 950.
  file(GLOB shared_kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/op_host/launch/*.cpp")
  add_library(hans_shared_a950 OBJECT ${shared_kernels})
  target_compile_definitions(hans_shared_a950 PRIVATE HANS_NPU_ARCH=3510)
  target_link_libraries(hans_shared_a950 PRIVATE hans_sim)
  target_link_libraries(_sim PRIVATE hans_sim hans_shared_a950)
  # The time goes to the simulator, not to the code that calls it.
  target_compile_options(_sim PRIVATE -O1)
  target_compile_options(hans_shared_a950 PRIVATE -O1)
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    set_property(SOURCE core/host_faults.cpp PROPERTY COMPILE_DEFINITIONS HANS_NPU_CHECK_SCALAR_CODE)
    set_property(SOURCE ${kernels} ${test_kernels} PROPERTY COMPILE_OPTIONS
                 -fsanitize=integer-divide-by-zero,bounds -fno-sanitize-recover=all
                 -fsanitize-coverage=trace-pc)
  endif()
endif()
