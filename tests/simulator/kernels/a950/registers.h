// What the 950's cases share.
#pragma once

#include "tests/simulator/kernels/faults.h"

namespace hans_npu::testing {

using namespace AscendC::Reg;

template <typename Body>
void Call(const Body& body) {
  body();
}

// Runs it as a vector function.
template <typename Body>
void InFunction(const Body& body) {
  asc_vf_call<Call<Body>>(body);
}

template <typename T = uint32_t>
T* At(const Bench& t, uint32_t region) {
  return reinterpret_cast<T*>(t.Region<T>(region).GetPhyAddr());  // NOLINT: as on a chip.
}

// Regions of a Bench.
constexpr uint32_t kA = 0, kB = 1, kOut = 2, kFresh = 3;
constexpr PostLiteral kUpdate = PostLiteral::POST_MODE_UPDATE;

}  // namespace hans_npu::testing

// Its body is a vector function, with two registers of uint32 and a full mask. x holds region A.
#define FUNCTION_CASE(name)                                                                    \
  static void name##_body(const Bench&, RegTensor<uint32_t>&, RegTensor<uint32_t>&, MaskReg&); \
  CASE(name) {                                                                                 \
    InFunction([&] {                                                                           \
      RegTensor<uint32_t> x, y;                                                                \
      MaskReg all = CreateMask<uint8_t>();                                                     \
      LoadAlign(x, At(t, kA));                                                                 \
      name##_body(t, x, y, all);                                                               \
    });                                                                                        \
  }                                                                                            \
  static void name##_body([[maybe_unused]] const Bench& t,                                     \
                          [[maybe_unused]] RegTensor<uint32_t>& x,                             \
                          [[maybe_unused]] RegTensor<uint32_t>& y, [[maybe_unused]] MaskReg& all)
