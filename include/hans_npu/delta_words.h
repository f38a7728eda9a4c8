// A delta's block with a code for every word, for the CPU codec and the kernels alike.
//
// A `Lane` is an unsigned type that holds a word. Nothing here branches on one, so loops vectorise.
#pragma once

#include <cstdint>

#include "hans_npu/delta_codes.h"

namespace hans_npu::delta {

// The kind, then the sizes of the first two of three sections: runs, low bits and dropped bits.
constexpr uint32_t kKindBits = 8;
constexpr uint32_t kSectionSizeBits = 16;
constexpr uint32_t kSectionsAt = (kKindBits + 2 * kSectionSizeBits) / 8;

HANS_NPU_SHARED uint64_t SectionsHead(uint64_t run_bytes, uint64_t low_bytes) {
  return kEveryWordKind | (run_bytes | low_bytes << kSectionSizeBits) << kKindBits;
}

// Where the sections lie in a block of `size` bytes. Any head puts them inside it.
struct Sections {
  uint32_t runs_at;
  uint32_t lows_at;
  uint32_t dropped_at;
};

template <typename Reader>
HANS_NPU_SHARED Sections TakeSections(Reader& reader, uint32_t size) {
  reader.Skip(kKindBits);
  const auto lows_at = static_cast<uint32_t>(kSectionsAt + Take(reader, kSectionSizeBits));
  const auto dropped_at = static_cast<uint32_t>(lows_at + Take(reader, kSectionSizeBits));
  return {Lesser(kSectionsAt, size), Lesser(lows_at, size), Lesser(dropped_at, size)};
}

// Each group has a scale: the exponent of a typical change, or for integers its length.
constexpr uint32_t kGroupWords = 512;
constexpr uint32_t kScaleBits = 11;
constexpr uint32_t kSampleStride = 5;
// A run of this many zeros is an escape, whose low bits are a whole word.
constexpr uint32_t kEscapeRun = 16;

// Finds a group's scale from the mean logarithm of the changes of a sample.
template <typename Bits>
class ScaleFitter {
 public:
  HANS_NPU_SHARED explicit ScaleFitter(const WordShape& shape) : shape_(shape) {}

  HANS_NPU_SHARED void Add(uint64_t old, uint64_t now) {
    if (shape_.mantissa == 0) {
      sum_ += static_cast<int32_t>(Bits::Length(Zigzag(now - old, shape_.bits))) - 1;
      ++count_;
      return;
    }
    const uint64_t magnitude = Ones<uint64_t>(shape_.bits - 1);
    if ((old & magnitude) == 0) return;
    const uint64_t larger = Greater(old & magnitude, now & magnitude);
    const uint64_t apart = larger - Lesser(old & magnitude, now & magnitude);
    const uint32_t length =
        Bits::Length((old ^ now) > magnitude ? magnitude : apart) + (old != now);
    sum_ += static_cast<int32_t>((larger >> shape_.mantissa) + Lesser(length, shape_.mantissa + 2) -
                                 shape_.mantissa - 1);
    ++count_;
  }

  HANS_NPU_SHARED uint32_t Scale() const {
    const auto mean =
        static_cast<uint32_t>(count_ == 0 ? 0 : Greater(8 * sum_ + 7 * count_, 0) / (8 * count_));
    if (shape_.mantissa == 0) return Lesser(mean, shape_.bits - 1);
    return Lesser(Greater(mean, 2U), Ones<uint32_t>(shape_.bits - 1 - shape_.mantissa));
  }

 private:
  WordShape shape_;
  int32_t sum_ = 0;
  int32_t count_ = 0;
};

template <typename Lane>
struct Field {
  Lane value;
  Lane bits;
};

// An integer is its own place, and the scale is the number of low bits.
template <typename LaneType>
struct IntegerLine {
  using Lane = LaneType;
  WordShape shape;
  uint32_t scale;

  HANS_NPU_SHARED Lane LowBits(Lane /*old*/) const { return Lesser(scale, shape.bits - 1); }
  HANS_NPU_SHARED Lane PlaceOf(Lane word) const { return word; }
  HANS_NPU_SHARED Field<Lane> DroppedFrom(Lane /*word*/) const { return {0, 0}; }
  template <typename Bits>
  HANS_NPU_SHARED Lane DroppedBitsAt(Lane /*place*/) const {
    return 0;
  }
  HANS_NPU_SHARED Lane WordAt(Lane place, Field<Lane> /*dropped*/) const { return place; }
};

// Floats in the order of their values. Those with an exponent below the scale drop mantissa bits,
// as subnormals do, so that a change which crosses zero is as short as any other.
template <typename LaneType>
struct FloatLine {
  using Lane = LaneType;
  WordShape shape;
  uint32_t scale;

  HANS_NPU_SHARED Lane LowBits(Lane old) const {
    const Lane top = Lane{scale} + shape.mantissa;
    const Lane bits = Lesser<Lane>(top - Lesser(top, Exponent(old)), shape.mantissa);
    return Magnitude(old) == 0 ? 0 : bits;
  }

  HANS_NPU_SHARED Lane PlaceOf(Lane word) const {
    const Lane depth = Depth(word);
    const Lane kept = depth > shape.mantissa ? 0 : (Magnitude(word) - Floor(depth)) >> depth;
    return (Magnitude(word) == 0 ? 0 : kept + 1) ^ SignMask(word);
  }

  HANS_NPU_SHARED Field<Lane> DroppedFrom(Lane word) const {
    const Lane bits = Magnitude(word) == 0 ? 0 : BitsAtDepth(Depth(word));
    return {Below(word, bits), bits};
  }

  template <typename Bits>
  HANS_NPU_SHARED Lane DroppedBitsAt(Lane place) const {
    const Lane distance = Magnitude(place ^ SignMask(place));
    const Lane kept = Lesser<Lane>(distance - 1, Lane{1} << shape.mantissa);
    const Lane bits = BitsAtDepth(shape.mantissa + 1 - Bits::Length(kept));
    return distance == 0 ? 0 : bits;
  }

  HANS_NPU_SHARED Lane WordAt(Lane place, Field<Lane> dropped) const {
    const Lane distance = Magnitude(place ^ SignMask(place));
    const Lane kept = distance <= 1 ? 0 : ((distance - 1) << dropped.bits) + Floor(dropped.bits);
    return Magnitude(kept | dropped.value) | (place ^ Magnitude(place));
  }

  HANS_NPU_SHARED Lane Magnitude(Lane word) const { return word & Ones<Lane>(shape.bits - 1); }
  HANS_NPU_SHARED Lane SignMask(Lane word) const { return 0 - (word >> (shape.bits - 1) & 1); }
  HANS_NPU_SHARED Lane Exponent(Lane word) const { return Magnitude(word) >> shape.mantissa; }
  HANS_NPU_SHARED Lane Floor(Lane depth) const { return (scale - depth - 1) << shape.mantissa; }
  HANS_NPU_SHARED Lane Depth(Lane word) const {
    return Lesser<Lane>(scale - Lesser<Lane>(scale, Exponent(word)), shape.mantissa + 1);
  }
  // A word so small that it keeps nothing drops its whole magnitude.
  HANS_NPU_SHARED Lane BitsAtDepth(Lane depth) const {
    return depth > shape.mantissa ? shape.bits - 1 : depth;
  }
};

// The Rice code of the move between two places.
template <typename Lane>
struct Move {
  Lane run;
  Field<Lane> low;
};

template <typename Line, typename Lane>
HANS_NPU_SHARED Lane LowBitsAfter(const Line& line, Lane old, Lane run) {
  const Lane bits = line.LowBits(old);
  return run == kEscapeRun ? line.shape.bits : bits;
}

template <typename Line, typename Lane>
HANS_NPU_SHARED Move<Lane> MoveBetween(const Line& line, Lane old, Lane now) {
  const Lane number = Zigzag<Lane>(line.PlaceOf(now) - line.PlaceOf(old), line.shape.bits);
  const Lane bits = line.LowBits(old);
  const Lane run = Lesser<Lane>(number >> bits, kEscapeRun);
  const Lane low = Below(number, bits);
  return {run, {run == kEscapeRun ? number : low, LowBitsAfter(line, old, run)}};
}

template <typename Line, typename Lane>
HANS_NPU_SHARED Lane PlaceAfter(const Line& line, Lane old, Lane run, Lane low) {
  const Lane high = run << line.LowBits(old);
  const Lane number = (run == kEscapeRun ? 0 : high) | low;
  return (line.PlaceOf(old) + Unzigzag(number)) & Ones<Lane>(line.shape.bits);
}

}  // namespace hans_npu::delta
