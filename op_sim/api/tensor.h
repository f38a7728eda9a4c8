// LocalTensor and GlobalTensor, and the untyped handles that instructions take in their place.
#pragma once

#include "op_sim/api/site.h"
#include "op_sim/api/types.h"

namespace hans_npu::sim {

enum class Memory : uint8_t { kNone, kUb, kL1, kL0A, kL0B, kL0C };

constexpr Memory MemoryAt(AscendC::TPosition position) {
  using AscendC::TPosition;
  if (position == TPosition::GM) return Memory::kNone;
  if (position == TPosition::A1 || position == TPosition::B1) return Memory::kL1;
  if (position == TPosition::A2) return Memory::kL0A;
  if (position == TPosition::B2) return Memory::kL0B;
  return position == TPosition::CO1 ? Memory::kL0C : Memory::kUb;
}

struct Local {
  uint64_t address = 0;
  uint64_t end = 0;    // Of the tensor: an access past this is an overrun.
  uint32_t lease = 0;  // Which allocation of `buffer` this came from.
  int16_t buffer = -1;
  Memory memory = Memory::kNone;
  AscendC::TPosition position = AscendC::TPosition::GM;
  Type type = Type::kU8;
};

struct Global {
  uintptr_t address = 0;
  uintptr_t origin = 0;  // What SetGlobalBuffer was given, which tells the argument it belongs to.
  Type type = Type::kU8;
  bool reads_bypass_l2 = false;
  bool writes_bypass_l2 = false;
};

// The argument of operator[], which cannot take a Site of its own.
struct Index {
  template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, uint32_t>>>
  Index(T offset, HANS_NPU_SITE) : value(static_cast<uint32_t>(offset)), where(site) {}
  uint32_t value;
  Site where;
};

void ReportEmptySlice(const Local& slice, Site site);
Local PlaceTensor(AscendC::TPosition position, Wide address, Wide bytes, Site site);
// On the 950, where kernels make pointers of it, this is a host address.
uint64_t PhysicalAddress(const Local& tensor);
uint64_t ReadScalar(const Local& at, Site site);
void WriteScalar(const Local& at, uint64_t bits, Site site);
uint64_t ReadScalar(const Global& at, Site site);
void WriteScalar(const Global& at, uint64_t bits, Site site);

}  // namespace hans_npu::sim

namespace AscendC {

namespace sim = ::hans_npu::sim;

template <typename T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  explicit LocalTensor(const sim::Local& untyped) : handle(untyped) {
    handle.type = sim::TypeOf<T>();
  }
  LocalTensor(TPosition position, sim::Wide address, sim::Wide count, HANS_NPU_SITE)
      : LocalTensor(sim::PlaceTensor(position, address, count * kBits / 8, site)) {}

  LocalTensor operator[](sim::Index offset) const {
    const sim::Local rest = At(offset.value);
    if (rest.address >= rest.end) sim::ReportEmptySlice(rest, offset.where);
    return LocalTensor(rest);
  }
  template <typename U>
  LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(handle);
  }
  T GetValue(uint32_t index, HANS_NPU_SITE) const {
    return sim::FromRawBits<T>(sim::ReadScalar(At(index), site));
  }
  template <typename S>
  void SetValue(uint32_t index, S value, HANS_NPU_SITE) const {
    sim::WriteScalar(At(index), sim::RawBits(static_cast<T>(value)), site);
  }
  uint64_t GetPhyAddr(uint32_t offset = 0) const { return sim::PhysicalAddress(At(offset)); }
  int32_t GetPosition() const { return static_cast<int32_t>(handle.position); }
  uint32_t GetSize() const { return (handle.end - handle.address) * 8 / kBits; }
  void SetSize(uint32_t count) { handle.end = handle.address + count * kBits / 8; }

  sim::Local handle;  // The simulator's own: kernels must not touch it.

 private:
  static constexpr uint64_t kBits = sim::BitsOf(sim::TypeOf<T>());

  sim::Local At(uint32_t offset) const {
    sim::Local rest = handle;
    rest.address += offset * kBits / 8;
    return rest;
  }
};

template <typename T>
class GlobalTensor {
 public:
  using PrimType = T;

  void SetGlobalBuffer(T* buffer, uint64_t count = 0) {
    const auto address = reinterpret_cast<uintptr_t>(buffer);
    handle = {address, address, sim::TypeOf<T>()};
    count_ = count;
  }
  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest = *this;
    rest.handle.address += offset * sizeof(T);
    rest.count_ -= offset < count_ ? offset : count_;
    return rest;
  }
  template <typename U>
  GlobalTensor<U> ReinterpretCast() const {
    GlobalTensor<U> other;
    other.SetGlobalBuffer(reinterpret_cast<U*>(handle.address), count_ * sizeof(T) / sizeof(U));
    other.handle = handle;
    other.handle.type = sim::TypeOf<U>();
    return other;
  }
  T GetValue(uint64_t index, HANS_NPU_SITE) const {
    return sim::FromRawBits<T>(sim::ReadScalar((*this)[index].handle, site));
  }
  void SetValue(uint64_t index, T value, HANS_NPU_SITE) {
    sim::WriteScalar((*this)[index].handle, sim::RawBits(value), site);
  }
  // Only to be assigned to, as the vendor's kernels do.
  struct Element {
    void operator=(T value) { tensor.SetValue(0, value, site); }  // NOLINT: it is no copy.
    GlobalTensor tensor;
    sim::Site site;
  };
  Element operator()(uint64_t index, HANS_NPU_SITE) { return {(*this)[index], site}; }
  const T* GetPhyAddr() const { return GetPhyAddr(0); }
  T* GetPhyAddr(uint64_t offset) const {
    return reinterpret_cast<T*>((*this)[offset].handle.address);
  }
  uint64_t GetSize() const { return count_; }
  template <CacheRwMode rwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode mode) {
    const bool bypass = mode == CacheMode::CACHE_MODE_DISABLE;
    if (rwMode != CacheRwMode::WRITE) handle.reads_bypass_l2 = bypass;
    if (rwMode != CacheRwMode::READ) handle.writes_bypass_l2 = bypass;
  }

  sim::Global handle;  // The simulator's own: kernels must not touch it.

 private:
  uint64_t count_ = 0;
};

}  // namespace AscendC
