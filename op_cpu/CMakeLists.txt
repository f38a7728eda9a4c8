find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(hans_cpu STATIC ${sources})
target_compile_options(hans_cpu PRIVATE -O3)
target_link_libraries(hans_cpu PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
