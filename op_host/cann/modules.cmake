# The Python modules that start CANN-built kernels. Both link hans_acl, and take the kernels of
# an architecture such as 2201 from the library hans_npu_kernels_2201.

# Sets <name>_ROOT without importing the package: torch_npu's import needs a driver.
function(hans_npu_find_python_package name)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])"
    OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${name}_ROOT "${root}" PARENT_SCOPE)
endfunction()

function(hans_npu_link_acl module)
  target_link_libraries(${module} PRIVATE hans_acl)
  set_target_properties(${module} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${HANS_NPU_PACKAGE_DIR}" LINKER_LANGUAGE CXX
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
endfunction()

# The arguments are the architectures.
function(hans_npu_add_npu_module)
  hans_npu_find_python_package(torch)
  hans_npu_find_python_package(torch_npu)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")

  foreach(arch IN LISTS ARGN)
    target_sources(hans_npu_kernels_${arch} PRIVATE "${here}/launch_status.cpp")
    target_link_options(hans_npu_kernels_${arch} PRIVATE -Wl,--wrap=aclrtLaunchKernelWithHostArgs)
  endforeach()

  add_library(hans_device OBJECT "${here}/device.cpp" "${here}/library.cpp")
  list(JOIN ARGN "," archs)
  target_compile_definitions(hans_device PRIVATE "HANS_NPU_ARCHS=${archs}")
  target_link_libraries(hans_device PRIVATE hans_acl ${CMAKE_DL_LIBS})

  # Not pybind11_add_module: tensors cross through the pybind11 that torch was built with.
  Python_add_library(_npu MODULE WITH_SOABI "${here}/npu_module.cpp")
  set_target_properties(_npu PROPERTIES CXX_STANDARD 20)
  target_include_directories(_npu SYSTEM PRIVATE
    "${torch_ROOT}/include" "${torch_ROOT}/include/torch/csrc/api/include"
    "${torch_npu_ROOT}/include" "${torch_npu_ROOT}/include/third_party/acl/inc")
  target_link_directories(_npu PRIVATE "${torch_ROOT}/lib" "${torch_npu_ROOT}/lib")
  target_link_libraries(_npu PRIVATE hans_device torch_npu torch_python torch_cpu c10)
  hans_npu_link_acl(_npu)
  list(TRANSFORM ARGN PREPEND hans_npu_kernels_ OUTPUT_VARIABLE libraries)
  add_dependencies(_npu ${libraries})
endfunction()

function(hans_npu_add_emulator_module run_mode arch)
  pybind11_add_module(_emulator NO_EXTRAS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/emulator_module.cpp")
  target_compile_definitions(_emulator PRIVATE HANS_NPU_RUN_MODE="${run_mode}" HANS_NPU_ARCH=${arch})
  if(run_mode STREQUAL "cpu")
    target_compile_definitions(_emulator PRIVATE HANS_NPU_CPU_DEBUGGER)
  endif()
  # CANN's emulating libraries work by coming before the real runtime in the search order.
  target_link_options(_emulator PRIVATE LINKER:--no-as-needed)
  target_link_libraries(_emulator PRIVATE hans_npu_kernels_${arch})
  hans_npu_link_acl(_emulator)
endfunction()
