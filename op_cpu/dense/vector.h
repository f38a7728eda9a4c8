// A path's widest register, for steps that the compiler's own vector operators express.
#pragma once

#include <cstdint>
#include <utility>

#include "hans_npu/bytes.h"
#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {

#if defined(HANS_NPU_PATH_AVX512)
constexpr size_t kVectorBytes = 64;
#elif defined(HANS_NPU_PATH_AVX2)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif

template <typename Lane, size_t kBytes = kVectorBytes>
struct VectorType {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias of a dependent type.
  typedef Lane Type __attribute__((vector_size(kBytes)));
};

template <typename Lane, size_t kBytes = kVectorBytes>
using VectorOf = typename VectorType<Lane, kBytes>::Type;
using Vector = VectorOf<uint16_t>;

template <typename V = Vector>
HANS_NPU_INLINE V LoadVector(const void* from) {
  V vector;
  __builtin_memcpy(&vector, from, sizeof(V));
  return vector;
}

template <typename V>
HANS_NPU_INLINE void StoreVector(void* to, V vector) {
  __builtin_memcpy(to, &vector, sizeof(V));
}

// To an aligned address, past the caches. Arm cores notice a run of whole lines by themselves.
HANS_NPU_INLINE void StoreStreaming(void* to, Vector vector) {
#if defined(HANS_NPU_PATH_AVX512)
  _mm512_stream_si512(static_cast<__m512i*>(to), reinterpret_cast<__m512i>(vector));
#elif defined(HANS_NPU_PATH_AVX2)
  _mm256_stream_si256(static_cast<__m256i*>(to), reinterpret_cast<__m256i>(vector));
#else
  StoreVector(to, vector);
#endif
}

HANS_NPU_INLINE void FinishStreaming() {
#if defined(HANS_NPU_PATH_AVX512) || defined(HANS_NPU_PATH_AVX2)
  _mm_sfence();
#endif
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
  constexpr auto kLanes = std::make_index_sequence<kVectorBytes / sizeof(Lane)>();
  first = Shuffle<Lane, Pick<0>>(a, b, kLanes);
  second = Shuffle<Lane, Pick<1>>(a, b, kLanes);
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
