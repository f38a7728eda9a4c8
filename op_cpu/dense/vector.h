// A path's widest register, for steps that the compiler's own vector operators express.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "op_cpu/vector/floats.h"
#include "op_cpu/vector/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {

constexpr size_t kVectorBytes = vector::HANS_NPU_PATH::kLanes;

using vector::HANS_NPU_PATH::VectorOf;
using Vector = VectorOf<uint16_t>;

using vector::HANS_NPU_PATH::Put;

// Named apart from Load, which takes a whole Group.
template <typename V = Vector>
HANS_NPU_INLINE V LoadVector(const void* from) {
  return vector::HANS_NPU_PATH::Load<V>(from);
}

// For a vector used twice. GCC would load it for each use, and these loops are bound by their
// loads.
HANS_NPU_INLINE Vector LoadOnce(const void* from) {
  Vector loaded = LoadVector(from);
#if defined(HANS_NPU_512_BITS) || defined(HANS_NPU_PATH_AVX2)
  asm("" : "+v"(loaded));
#endif
  return loaded;
}

// Lane i of the result is lane Pick::At(i, lanes) of `a` followed by `b`.
template <typename Lane, typename Pick, size_t... kLane>
HANS_NPU_INLINE Vector Shuffle(Vector a, Vector b, std::index_sequence<kLane...> /*lanes*/) {
  using V = VectorOf<Lane>;
#if defined(__clang__)
  return reinterpret_cast<Vector>(__builtin_shufflevector(
      reinterpret_cast<V>(a), reinterpret_cast<V>(b), Pick::At(kLane, sizeof...(kLane))...));
#else
  return reinterpret_cast<Vector>(
      __builtin_shuffle(reinterpret_cast<V>(a), reinterpret_cast<V>(b),
                        V{static_cast<Lane>(Pick::At(kLane, sizeof...(kLane)))...}));
#endif
}

template <size_t kHalf>
struct Zipped {
  static constexpr size_t At(size_t lane, size_t lanes) {
    return (kHalf * lanes + lane) / 2 + lane % 2 * lanes;
  }
};

template <size_t kParity>
struct Unzipped {
  static constexpr size_t At(size_t lane, size_t /*lanes*/) { return 2 * lane + kParity; }
};

// Zipped interleaves two vectors' lanes, in two halves, and Unzipped parts them again.
template <typename Lane, template <size_t> typename Pick>
HANS_NPU_INLINE void ShufflePair(Vector a, Vector b, Vector& first, Vector& second) {
#if defined(HANS_NPU_PATH_AVX512BW)
  // No instruction moves bytes across this register, and a compiler's own way round is slow.
  using namespace vector::avx512bw;
  if constexpr (sizeof(Lane) == 1 && std::is_same_v<Pick<0>, Zipped<0>>) {
    const Words words = JoinBytes(U8(a), U8(b));
    first = words.first;
    second = words.second;
    return;
  } else if constexpr (sizeof(Lane) == 1) {
    first = Vector(LowBytes({a, b}));
    second = Vector(HighBytes({a, b}));
    return;
  }
#endif
  constexpr auto kLanes = std::make_index_sequence<kVectorBytes / sizeof(Lane)>();
  first = Shuffle<Lane, Pick<0>>(a, b, kLanes);
  second = Shuffle<Lane, Pick<1>>(a, b, kLanes);
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
