// Small kernel bodies that tests start by name, all through the same few entries.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "kernel_operator.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/common/sync.h"

namespace hans_npu::testing {

using namespace AscendC;

constexpr uint32_t kRegionBytes = 8192;

struct CasePlan {
  char name[48];
  int64_t arguments[12];
};

// Three buffers of kRegionBytes in global memory, and four regions as large in UB. Region i starts
// as a copy of buffer i; the last starts undefined. Region 2 goes back to buffer 2 at the end.
struct Bench {
  template <typename T>
  LocalTensor<T> Region(uint32_t index) const {
    return storage.GetWithOffset<T>(kRegionBytes / sizeof(T), index * kRegionBytes);
  }
  template <typename T = float>
  LocalTensor<T> A() const {
    return Region<T>(0);
  }
  template <typename T = float>
  LocalTensor<T> B() const {
    return Region<T>(1);
  }
  template <typename T = float>
  LocalTensor<T> Out() const {
    return Region<T>(2);
  }
  template <typename T = float>
  LocalTensor<T> Fresh() const {
    return Region<T>(3);
  }
  template <typename T = float>
  LocalTensor<T> L1() const {
    return {TPosition::A1, 0, 8 * kRegionBytes / sizeof(T)};
  }
  template <typename T = float>
  GlobalTensor<T> Gm(uint32_t index) const {
    return GlobalAt<T>(buffers[index]);
  }
  int64_t operator[](int index) const { return arguments[index]; }

  TPipe& pipe;
  TBuf<TPosition::VECCALC>& storage;
  GM_ADDR buffers[3];
  const int64_t* arguments;
};

using Body = void (*)(const Bench&);

inline std::map<std::string, Body>& Cases() {
  static std::map<std::string, Body> cases;
  return cases;
}

}  // namespace hans_npu::testing

#define CASE(name)                                                         \
  static void name(const Bench&);                                          \
  static const bool name##_added = Cases().emplace(#name, &(name)).second; \
  static void name([[maybe_unused]] const Bench& t)
