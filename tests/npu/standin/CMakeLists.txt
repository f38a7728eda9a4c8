# Builds the NPU and emulator modules without CANN, for scripts/check-npu-module. torch_npu is the
# real one; CANN's runtime is the stand-in (runtime.h), and the only kernels are in probe.cpp.
cmake_minimum_required(VERSION 3.24)
project(hans_npu_standin LANGUAGES C CXX)

get_filename_component(root "${PROJECT_SOURCE_DIR}/../../.." ABSOLUTE)
set(HANS_NPU_PACKAGE_DIR "${PROJECT_BINARY_DIR}/modules")
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror)
include_directories("${root}" "${root}/include")
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
include("${root}/op_host/cann/modules.cmake")
hans_npu_find_python_package(torch_npu)

# torch_npu binds every symbol as it loads. Those that the stand-in leaves out just succeed:
# hans_npu itself calls none of them.
file(GLOB extension "${torch_npu_ROOT}/_C.*.so")
execute_process(COMMAND "${CMAKE_NM}" -Du "${torch_npu_ROOT}/lib/libtorch_npu.so" ${extension}
                OUTPUT_VARIABLE undefined COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " (acl|rt[A-Z]|Hccl|Msprof)[A-Za-z0-9]*" names "${undefined}")
foreach(name  # It finds these with dlsym.
    aclrtSetOpWaitTimeout aclrtSetOpExecuteTimeOut aclrtCtxSetSysParamOpt
    aclrtSetSysParamOpt aclrtSetStreamFailureMode aclSetCompileopt aclrtGetSysParamOpt
    aclrtDestroyStreamForce aclrtSetStreamOverflowSwitch)
  list(APPEND names " ${name}")
endforeach()
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE "(.+)" "__attribute__((weak)) int\\1(void) { return 0$<SEMICOLON> }\n")
list(JOIN names "" defaults)
file(GENERATE OUTPUT defaults.c CONTENT "${defaults}")
file(GENERATE OUTPUT empty.c CONTENT "")

foreach(name compiler opp runtime)  # torch_npu looks for these.
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/cann/${name}")
endforeach()
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/cann/lib64")
add_library(ascendcl SHARED device.cpp memory.cpp stream.cpp "${PROJECT_BINARY_DIR}/defaults.c")
target_include_directories(ascendcl SYSTEM PUBLIC "${torch_npu_ROOT}/include/third_party/acl/inc")
add_library(hans_acl ALIAS ascendcl)
foreach(name hccl acl_tdt_channel acl_op_compiler ge_runner graph)
  add_library(${name} SHARED "${PROJECT_BINARY_DIR}/empty.c")
  target_link_libraries(${name} PRIVATE -Wl,--no-as-needed ascendcl)
endforeach()

foreach(arch 2201 3510)
  add_library(hans_npu_kernels_${arch} SHARED "${root}/op_host/cann/kernels.cpp" probe.cpp)
  target_compile_definitions(hans_npu_kernels_${arch} PRIVATE HANS_NPU_ARCH=${arch})
  target_link_libraries(hans_npu_kernels_${arch} PRIVATE ascendcl)
  set_target_properties(hans_npu_kernels_${arch} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${HANS_NPU_PACKAGE_DIR}" CXX_VISIBILITY_PRESET hidden)
endforeach()

hans_npu_add_npu_module(2201 3510)
hans_npu_add_emulator_module(cpu 2201)
