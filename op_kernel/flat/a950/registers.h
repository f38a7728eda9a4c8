// What the flat codec's vector functions share.
#pragma once

#include <cstdint>

#include "hans_npu/chip.h"
#include "kernel_operator.h"
#include "op_kernel/common/a950/registers.h"
#include "op_kernel/flat/tile.h"

namespace hans_npu::flat::on_a950 {

constexpr uint32_t kRegisterLines = a950::kRegisterBytes / kLineBytes;
constexpr uint32_t kRegisterWords = kRegisterLines * kLineWords;

}  // namespace hans_npu::flat::on_a950
