# The part of the build that needs CANN. CANN's package changes flags and link libraries for the
# directory that loads it, which is why this one is separate.
set(HANS_NPU_CANN AUTO CACHE STRING "Compile the kernels with CANN: ON, OFF, or AUTO (if possible)")
set(CMAKE_ASC_ARCHITECTURES dav-2201 CACHE STRING "The NPU architecture; Atlas A2 and A3 only")
set(CMAKE_ASC_RUN_MODE npu CACHE STRING "Where CANN runs the kernels: npu, cpu or sim")
include(modules.cmake)

macro(go_without_cann level reason)
  if(HANS_NPU_CANN STREQUAL "AUTO" AND CMAKE_ASC_RUN_MODE STREQUAL "npu")
    message(${level} "Building without NPU support: ${reason}")
    return()
  endif()
  message(FATAL_ERROR "Cannot build with CANN: ${reason}")
endmacro()

if(NOT HANS_NPU_CANN)
  return()
endif()
set(cann "$ENV{ASCEND_HOME_PATH}")
if(NOT cann)
  go_without_cann(STATUS "ASCEND_HOME_PATH is not set; source CANN's set_env.sh.")
endif()
if(NOT CMAKE_ASC_ARCHITECTURES STREQUAL "dav-2201")
  message(FATAL_ERROR "The kernels are for dav-2201 (Atlas A2, A3), not ${CMAKE_ASC_ARCHITECTURES}.")
endif()
hans_npu_find_python_package(torch_npu)
if(CMAKE_ASC_RUN_MODE STREQUAL "npu" AND NOT torch_npu_ROOT)
  go_without_cann(WARNING "torch_npu is not visible; install it and pass pip --no-build-isolation.")
endif()

set(release_flags "${CMAKE_CXX_FLAGS_RELEASE}")
find_package(ASC CONFIG QUIET HINTS "${cann}/compiler/tikcpp/ascendc_kernel_cmake")
if(NOT ASC_FOUND)
  go_without_cann(WARNING "${cann} has no ASC package for CMake; install CANN 9.1 or later.")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "${release_flags}")
enable_language(ASC)

file(GLOB kernel_sources CONFIGURE_DEPENDS ../launch/a2/*.cpp)
list(APPEND kernel_sources kernels.cpp)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE ASC)
add_library(hans_npu_kernels SHARED ${kernel_sources})
set_target_properties(hans_npu_kernels PROPERTIES
  LINKER_LANGUAGE ASC LIBRARY_OUTPUT_DIRECTORY "${HANS_NPU_PACKAGE_DIR}")
target_include_directories(hans_npu_kernels PRIVATE "${cann}/include")
target_compile_definitions(hans_npu_kernels PRIVATE HANS_NPU_CANN)
if(CMAKE_ASC_RUN_MODE STREQUAL "cpu")
  # CANN's CPU-mode headers erase every kernel qualifier but this one.
  target_compile_options(hans_npu_kernels PRIVATE "-D__schedmode__(mode)=")
else()
  # The kernels order their own pipes, and the simulator checks that they do. By default the
  # compiler would add waits of its own, and the chip would run another program.
  target_compile_options(hans_npu_kernels PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--cce-auto-sync=off>)
  # Without it SetL2CacheHint does nothing (asc-devkit: impl/basic_api/utils/kernel_utils_macros.h).
  target_compile_definitions(hans_npu_kernels PRIVATE L2_CACHE_HINT)
endif()

add_library(hans_acl INTERFACE)
target_include_directories(hans_acl SYSTEM INTERFACE "${cann}/include")
if(NOT CMAKE_ASC_RUN_MODE STREQUAL "cpu")  # There CANN links its own replacement.
  target_link_directories(hans_acl INTERFACE "${cann}/lib64")
  target_link_libraries(hans_acl INTERFACE ascendcl)
endif()

message(STATUS "Building the kernels with CANN, run mode ${CMAKE_ASC_RUN_MODE}")
if(CMAKE_ASC_RUN_MODE STREQUAL "npu")
  hans_npu_add_npu_module()
else()
  hans_npu_add_emulator_module(${CMAKE_ASC_RUN_MODE})
endif()
