// The codes inside a delta's blocks, for the CPU codec and the kernels alike.
//
// `Bits` has the processor's Length(value) and TrailingZeros(value). A `Writer` has
// Put(value, bits) and a `Reader` Peek() and Skip(bits), for up to kMostBits at once.
#pragma once

#include <cstdint>

#include "hans_npu/delta_format.h"

namespace hans_npu::delta {

constexpr uint32_t kMostBits = 56;

// `mantissa` is 0 for words that are not floats.
struct WordShape {
  uint32_t bits;
  uint32_t mantissa;
};

HANS_NPU_SHARED WordShape ShapeOf(const Layout& layout) {
  const uint32_t bits = 8 * layout.word_bytes;
  if (layout.arrangement == Arrangement::kBytes) return {bits, 0};
  if (layout.arrangement == Arrangement::kHalf) return {bits, 10};
  return {bits, bits == 8 ? 3U : bits == 16 ? 7U : bits == 32 ? 23U : 52U};
}

// For 1 bit up to all of a lane's.
template <typename Lane>
HANS_NPU_SHARED Lane Ones(uint32_t bits) {
  return ~Lane{0} >> (8 * sizeof(Lane) - bits);
}

// For no bits up to all but one.
template <typename Lane>
HANS_NPU_SHARED Lane Below(Lane value, Lane bits) {
  return value ^ value >> bits << bits;
}

// Numbers the differences 0, -1, 1, -2 and so on, modulo 2^bits.
template <typename Lane>
HANS_NPU_SHARED Lane Zigzag(Lane difference, uint32_t bits) {
  return (difference << 1 ^ (0 - (difference >> (bits - 1) & 1))) & Ones<Lane>(bits);
}

template <typename Lane>
HANS_NPU_SHARED Lane Unzigzag(Lane number) {
  return number >> 1 ^ (0 - (number & 1));
}

template <typename Writer>
HANS_NPU_SHARED void PutWide(Writer& writer, uint64_t value, uint32_t bits) {
  if (bits > kMostBits) {
    writer.Put(value & Ones<uint64_t>(32), 32);
    writer.Put(value >> 32, bits - 32);
  } else {
    writer.Put(value, bits);
  }
}

template <typename Reader>
HANS_NPU_SHARED uint64_t Take(Reader& reader, uint32_t bits) {
  const uint64_t value = Below<uint64_t>(reader.Peek(), bits);
  reader.Skip(bits);
  return value;
}

template <typename Reader>
HANS_NPU_SHARED uint64_t TakeWide(Reader& reader, uint32_t bits) {
  if (bits <= kMostBits) return Take(reader, bits);
  const uint64_t low = Take(reader, 32);
  return low | Take(reader, bits - 32) << 32;
}

// A block's first bit says which of the two kinds below it is.
constexpr uint32_t kListedKind = 0;
constexpr uint32_t kEveryWordKind = 1;

// Listed changes: each is the gap before it and its step, as exponential Golomb codes.

struct ListHead {
  uint32_t gap_order;
  uint32_t step_order;
  uint32_t count;
};

constexpr uint32_t kGapOrderBits = 4;
constexpr uint32_t kStepOrderBits = 6;
constexpr uint32_t kCountBits = 13;
constexpr uint32_t kMostChanges = 1U << kCountBits;
static_assert(kMostChanges == MostListed(kBlockBytes));

// The lengths are the sums of the gaps' and of the steps', with a step of 0 counted as one bit.
HANS_NPU_SHARED ListHead FitList(uint32_t count, uint32_t gap_lengths, uint32_t step_lengths,
                                 uint32_t bits) {
  return {gap_lengths / count, Lesser(step_lengths / count, bits - 1), count};
}

template <typename Writer>
HANS_NPU_SHARED void PutListHead(Writer& writer, const ListHead& head) {
  writer.Put(kListedKind, 1);
  writer.Put(head.gap_order, kGapOrderBits);
  writer.Put(head.step_order, kStepOrderBits);
  writer.Put(head.count - 1, kCountBits);
}

template <typename Reader>
HANS_NPU_SHARED ListHead TakeListHead(Reader& reader) {
  reader.Skip(1);
  const auto gap_order = static_cast<uint32_t>(Take(reader, kGapOrderBits));
  const auto step_order = static_cast<uint32_t>(Take(reader, kStepOrderBits));
  return {gap_order, step_order, static_cast<uint32_t>(Take(reader, kCountBits)) + 1};
}

HANS_NPU_SHARED uint64_t StepBetween(uint64_t old, uint64_t now, uint32_t bits) {
  return Zigzag(now - old, bits) - 1;
}

HANS_NPU_SHARED uint64_t DifferenceOf(uint64_t step) { return Unzigzag(step + 1); }

// The least value whose code starts with so many zeros.
HANS_NPU_SHARED uint64_t GolombStart(uint32_t zeros, uint32_t order) {
  return ((uint64_t{1} << zeros) - 1) << order;
}

template <typename Bits, typename Writer>
HANS_NPU_SHARED void PutGolomb(Writer& writer, uint64_t value, uint32_t order) {
  const uint32_t zeros = Bits::Length((value >> order) + 1) - 1;
  const uint64_t rest = value - GolombStart(zeros, order);
  if (const uint32_t bits = 2 * zeros + 1 + order; bits <= kMostBits) {
    writer.Put((2 * rest + 1) << zeros, bits);
  } else {
    PutWide(writer, uint64_t{1} << zeros, zeros + 1);
    PutWide(writer, rest, zeros + order);
  }
}

// Any bits give some value.
template <typename Bits, typename Reader>
HANS_NPU_SHARED uint64_t TakeGolomb(Reader& reader, uint32_t order) {
  const uint64_t ahead = reader.Peek();
  uint32_t zeros = Bits::TrailingZeros(ahead | uint64_t{1} << 32);
  if (const uint32_t bits = 2 * zeros + 1 + order; bits <= kMostBits) {
    reader.Skip(bits);
    return GolombStart(zeros, order) + Below<uint64_t>(ahead >> (zeros + 1), zeros + order);
  }
  reader.Skip(zeros);
  const uint32_t more = Bits::TrailingZeros(reader.Peek() | uint64_t{1} << 31);
  reader.Skip(more + 1);
  zeros += more;
  return GolombStart(zeros, order) + TakeWide(reader, Lesser(zeros + order, 64U));
}

}  // namespace hans_npu::delta
