// Host errors. Bad arguments throw std::invalid_argument, which Python sees as ValueError.
#pragma once

#include <stdexcept>

namespace hans_npu {

// Compressed data that no encoder wrote.
class CorruptData : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace hans_npu
