# The part of the build that needs CANN. CANN's package changes flags and link libraries for the
# directory that loads it, which is why this one is separate.
set(HANS_NPU_CANN AUTO CACHE STRING "Compile the kernels with CANN: ON, OFF, or AUTO (if possible)")
set(CMAKE_ASC_ARCHITECTURES dav-2201 CACHE STRING
    "dav-2201 for Atlas A2 and A3, dav-3510 for the Ascend 950, or a list of both")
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
set(folder_2201 a2)
set(folder_3510 a950)
string(REPLACE "," ";" archs "${CMAKE_ASC_ARCHITECTURES}")
list(TRANSFORM archs REPLACE "^dav-" "")
if(NOT archs MATCHES "^(2201|3510|2201;3510|3510;2201)$" OR NOT CMAKE_ASC_ARCHITECTURES MATCHES "^dav-")
  message(FATAL_ERROR "The kernels are for dav-2201 (Atlas A2, A3) and dav-3510 (Ascend 950), "
                      "not ${CMAKE_ASC_ARCHITECTURES}.")
endif()
if(archs MATCHES ";")
  if(NOT CMAKE_ASC_RUN_MODE STREQUAL "npu")
    message(FATAL_ERROR "Run mode ${CMAKE_ASC_RUN_MODE} emulates one architecture: name only one.")
  endif()
  set(CMAKE_ASC_ARCHITECTURES "")  # Or CANN's package would give it to every file as --npu-arch.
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

foreach(arch IN LISTS archs)
  set(kernels hans_npu_kernels_${arch})
  file(GLOB sources CONFIGURE_DEPENDS ../launch/*.cpp ../launch/${folder_${arch}}/*.cpp)
  list(APPEND sources kernels.cpp)
  set_source_files_properties(${sources} PROPERTIES LANGUAGE ASC)
  add_library(${kernels} SHARED ${sources})
  set_target_properties(${kernels} PROPERTIES
    LINKER_LANGUAGE ASC LIBRARY_OUTPUT_DIRECTORY "${HANS_NPU_PACKAGE_DIR}")
  target_include_directories(${kernels} PRIVATE "${cann}/include")
  target_compile_definitions(${kernels} PRIVATE HANS_NPU_CANN HANS_NPU_ARCH=${arch})
  if(NOT CMAKE_ASC_ARCHITECTURES)  # CANN's package gives this flag to both steps.
    target_compile_options(${kernels} PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-${arch}>)
    target_link_options(${kernels} PRIVATE --npu-arch=dav-${arch})
  endif()
  if(arch EQUAL 3510)  # Without it a copy from UB to L1 goes through global memory.
    target_compile_definitions(${kernels} PRIVATE ENABLE_CV_COMM_VIA_SSBUF=true)
  endif()
  if(CMAKE_ASC_RUN_MODE STREQUAL "cpu")
    # CANN's CPU-mode headers erase every kernel qualifier but this one.
    target_compile_options(${kernels} PRIVATE "-D__schedmode__(mode)=")
  else()
    # The kernels order their own pipes, and the simulator checks that they do. By default the
    # compiler would add waits of its own, and the chip would run another program.
    target_compile_options(${kernels} PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--cce-auto-sync=off>)
    # Without it SetL2CacheHint does nothing (asc-devkit: impl/basic_api/utils/kernel_utils_macros.h).
    target_compile_definitions(${kernels} PRIVATE L2_CACHE_HINT)
  endif()
endforeach()

add_library(hans_acl INTERFACE)
target_include_directories(hans_acl SYSTEM INTERFACE "${cann}/include")
if(NOT CMAKE_ASC_RUN_MODE STREQUAL "cpu")  # There CANN links its own replacement.
  target_link_directories(hans_acl INTERFACE "${cann}/lib64")
  target_link_libraries(hans_acl INTERFACE ascendcl)
endif()

message(STATUS "Building the kernels for ${archs} with CANN, run mode ${CMAKE_ASC_RUN_MODE}")
if(CMAKE_ASC_RUN_MODE STREQUAL "npu")
  hans_npu_add_npu_module(${archs})
else()
  hans_npu_add_emulator_module(${CMAKE_ASC_RUN_MODE} ${archs})
endif()
