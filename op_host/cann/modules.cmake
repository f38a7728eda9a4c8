# The Python modules that start CANN-built kernels. Both link hans_npu_kernels and hans_acl.

# Sets <name>_ROOT without importing the package: torch_npu's import needs a driver.
function(hans_npu_find_python_package name)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])"
    OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${name}_ROOT "${root}" PARENT_SCOPE)
endfunction()

function(hans_npu_link_kernels module)
  target_link_libraries(${module} PRIVATE hans_npu_kernels hans_acl)
  set_target_properties(${module} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${HANS_NPU_PACKAGE_DIR}" LINKER_LANGUAGE CXX
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
endfunction()

function(hans_npu_add_npu_module)
  hans_npu_find_python_package(torch)
  hans_npu_find_python_package(torch_npu)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")

  target_sources(hans_npu_kernels PRIVATE "${here}/launch_status.cpp")
  target_link_options(hans_npu_kernels PRIVATE -Wl,--wrap=aclrtLaunchKernelWithHostArgs)

  add_library(hans_device OBJECT "${here}/device.cpp")
  target_link_libraries(hans_device PRIVATE hans_acl)

  # Not pybind11_add_module: tensors cross through the pybind11 that torch was built with.
  Python_add_library(_npu MODULE WITH_SOABI "${here}/npu_module.cpp")
  set_target_properties(_npu PROPERTIES CXX_STANDARD 20)
  target_include_directories(_npu SYSTEM PRIVATE
    "${torch_ROOT}/include" "${torch_ROOT}/include/torch/csrc/api/include"
    "${torch_npu_ROOT}/include" "${torch_npu_ROOT}/include/third_party/acl/inc")
  target_link_directories(_npu PRIVATE "${torch_ROOT}/lib" "${torch_npu_ROOT}/lib")
  target_link_libraries(_npu PRIVATE hans_device torch_npu torch_python torch_cpu c10)
  hans_npu_link_kernels(_npu)
endfunction()

function(hans_npu_add_emulator_module run_mode)
  pybind11_add_module(_emulator NO_EXTRAS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/emulator_module.cpp")
  target_compile_definitions(_emulator PRIVATE HANS_NPU_RUN_MODE="${run_mode}")
  if(run_mode STREQUAL "cpu")
    target_compile_definitions(_emulator PRIVATE HANS_NPU_CPU_DEBUGGER)
  endif()
  # CANN's emulating libraries work by coming before the real runtime in the search order.
  target_link_options(_emulator PRIVATE LINKER:--no-as-needed)
  hans_npu_link_kernels(_emulator)
endfunction()
