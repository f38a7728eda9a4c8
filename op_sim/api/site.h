// Where in a kernel's source a call was made. Every API takes one as a defaulted last parameter.
#pragma once

#include <cstdint>

namespace hans_npu::sim {

struct Site {
  explicit Site(const char* file_name = __builtin_FILE(), uint32_t line_number = __builtin_LINE())
      : file(file_name), line(line_number) {}
  const char* file;
  uint32_t line;
};

// While one lives, calls made from `wrapper_file` are attributed to the line that called the
// wrapper.
struct Caller {
  explicit Caller(const char* wrapper, const char* file = __builtin_FILE(),
                  uint32_t line = __builtin_LINE());
  ~Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  const char* wrapper_file;
  Site site;
  const Caller* outer;
};

}  // namespace hans_npu::sim

#define HANS_NPU_SITE ::hans_npu::sim::Site site = ::hans_npu::sim::Site()
#define HANS_NPU_CALLER const ::hans_npu::sim::Caller& = ::hans_npu::sim::Caller(__FILE__)
#define HANS_NPU_AND_CALLER , HANS_NPU_CALLER
