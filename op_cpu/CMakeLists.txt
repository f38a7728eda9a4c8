find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(per_path_sources ${sources})
list(FILTER per_path_sources INCLUDE REGEX "\\.isa\\.cpp$")
list(FILTER sources EXCLUDE REGEX "\\.isa\\.cpp$")

add_library(hans_cpu STATIC ${sources})
target_compile_options(hans_cpu PRIVATE -O3)
target_link_libraries(hans_cpu PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# The same paths as in path.h. They take no -m flags: per_path.h says why.
set(paths scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND paths avx2 avx512bw avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND paths neon)
endif()

if(per_path_sources)
  foreach(path IN LISTS paths)
    string(TOUPPER ${path} upper)
    add_library(hans_cpu_${path} OBJECT ${per_path_sources})
    target_compile_definitions(hans_cpu_${path} PRIVATE HANS_NPU_PATH=${path} HANS_NPU_PATH_${upper})
    target_compile_options(hans_cpu_${path} PRIVATE -O3)
    target_sources(hans_cpu PRIVATE $<TARGET_OBJECTS:hans_cpu_${path}>)
  endforeach()
endif()
