// Turns kVectorBytes words into a vector of each plane, and back, in registers.
#pragma once

#include "op_cpu/dense/planes.h"
#include "op_cpu/dense/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {

constexpr size_t kOffsetLanes = kVectorBytes / sizeof(uint16_t);

// In each byte, the bits of `a` that `mask` has, and the others of `b`. Shifts move 16-bit lanes,
// so they are always masked like this.
HANS_NPU_INLINE Vector Merge(uint8_t mask, Vector a, Vector b) {
  return ((a ^ b) & static_cast<uint16_t>(mask * 0x0101)) ^ b;
}

// Turns the top two bytes of words into their planes, or back.
template <Arrangement kArrangement>
HANS_NPU_INLINE void ToPlanes(Vector& low, Vector& high) {
  const bool half = kArrangement == Arrangement::kHalf;
  const Vector second = Merge(0x80, high, half ? Merge(0x1F, low >> 3, high << 5) : low);
  high = half ? Merge(0x07, low, high << 1) : Merge(0x01, low >> 7, high << 1);
  low = second;
}

template <Arrangement kArrangement>
HANS_NPU_INLINE void FromPlanes(Vector& second, Vector& top) {
  const bool half = kArrangement == Arrangement::kHalf;
  const Vector low = half ? Merge(0x07, top, second << 3) : Merge(0x80, top << 7, second);
  top = Merge(0x80, second, half ? Merge(0x03, second >> 5, top >> 1) : top >> 1);
  second = low;
}

// v holds runs of kRun vectors, each run one part of every word. Zipping pairs of runs makes runs
// twice as long of parts twice as wide, and unzipping undoes it.
template <typename Part, size_t kVectors>
HANS_NPU_INLINE void Zip(Vector (&v)[kVectors]) {
  constexpr size_t kRun = sizeof(Part);
  if constexpr (kRun < kVectors) {
    Vector out[kVectors];
    for (size_t at = 0; at < kVectors; at += 2) {
      const size_t from = at - at % (2 * kRun) / 2;
      ShufflePair<Part, Zipped>(v[from], v[from + kRun], out[at], out[at + 1]);
    }
    for (size_t at = 0; at < kVectors; ++at) v[at] = out[at];
  }
}

template <typename Part, size_t kVectors>
HANS_NPU_INLINE void Unzip(Vector (&v)[kVectors]) {
  constexpr size_t kRun = sizeof(Part);
  if constexpr (kRun < kVectors) {
    Vector out[kVectors];
    for (size_t at = 0; at < kVectors; at += 2) {
      const size_t to = at - at % (2 * kRun) / 2;
      ShufflePair<Part, Unzipped>(v[at], v[at + 1], out[to], out[to + kRun]);
    }
    for (size_t at = 0; at < kVectors; ++at) v[at] = out[at];
  }
}

// The planes of the words from number `at` on.
template <Arrangement kArrangement, size_t kBytes>
HANS_NPU_INLINE void SplitVectors(const uint8_t* words, const uint16_t* offsets, size_t at,
                                  Vector (&v)[kBytes]) {
  for (size_t i = 0; i < kBytes; ++i) v[i] = LoadVector(words + at * kBytes + i * kVectorBytes);
  Unzip<uint32_t>(v);
  Unzip<uint16_t>(v);
  if constexpr (HasOffsets(kArrangement)) {
    v[kBytes - 2] -= LoadVector(offsets + at);
    v[kBytes - 1] -= LoadVector(offsets + at + kOffsetLanes);
  }
  Unzip<uint8_t>(v);
  if constexpr (HasOffsets(kArrangement)) ToPlanes<kArrangement>(v[kBytes - 2], v[kBytes - 1]);
  if (kArrangement == Arrangement::kMiniFloat) v[0] = Merge(0x01, v[0] >> 7, v[0] << 1);
}

// The words from number `at` on.
template <Arrangement kArrangement, size_t kBytes>
HANS_NPU_INLINE void JoinVectors(const ConstPlanes& planes, const uint16_t* offsets, size_t at,
                                 Vector (&v)[kBytes]) {
#if defined(HANS_NPU_PATH_AVX2)
  // Bytes that widen as they load need no shuffle across the register's halves, which is slow.
  if constexpr (kArrangement == Arrangement::kWideFloat && kBytes == 2) {
    for (size_t i = 0; i < kBytes; ++i, at += kOffsetLanes) {
      const auto half = [&](size_t p) { return reinterpret_cast<const __m128i*>(planes[p] + at); };
      const auto signed_second = Vector(_mm256_cvtepi8_epi16(_mm_loadu_si128(half(0))));
      const auto top = Vector(_mm256_cvtepu8_epi16(_mm_loadu_si128(half(1))));
      v[i] = (signed_second & 0x807F) + ((top << 7) + LoadVector(offsets + at));
    }
    return;
  }
#endif
  for (size_t p = 0; p < kBytes; ++p) v[p] = LoadOnce(planes[p] + at);
  if (kArrangement == Arrangement::kMiniFloat) v[0] = Merge(0x80, v[0] << 7, v[0] >> 1);
  if constexpr (HasOffsets(kArrangement)) FromPlanes<kArrangement>(v[kBytes - 2], v[kBytes - 1]);
  Zip<uint8_t>(v);
  if constexpr (HasOffsets(kArrangement)) {
    v[kBytes - 2] += LoadVector(offsets + at);
    v[kBytes - 1] += LoadVector(offsets + at + kOffsetLanes);
  }
  Zip<uint16_t>(v);
  Zip<uint32_t>(v);
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
