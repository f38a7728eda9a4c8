file(GLOB tiling_sources CONFIGURE_DEPENDS tiling/*.cpp)
add_library(hans_tiling STATIC ${tiling_sources})

if(HANS_NPU_PYTHON)
  file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
  hans_npu_add_module(_core ${binding_sources})
  target_link_libraries(_core PRIVATE hans_cpu hans_tiling)
  # pybind11 dominates the build time, and optimising it further buys nothing.
  target_compile_options(_core PRIVATE -O1)
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  add_subdirectory(cann)
endif()
