#pragma once

#include <acl/acl.h>

#include <stdexcept>
#include <string>

namespace hans_npu::cann {

inline void Require(aclError status, const std::string& action) {
  if (status != ACL_SUCCESS) {
    throw std::runtime_error("CANN could not " + action + ": error " + std::to_string(status));
  }
}

}  // namespace hans_npu::cann
