// Puts a tile's planes together into words, and stores those that are wanted.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/decode_map.h"
#include "op_kernel/dense/offsets.h"
#include "op_kernel/dense/shuffle.h"

namespace hans_npu::dense::decoding {

// Where a plane below the top one lies in global memory, decoded.
struct LowerPlane {
  GM_ADDR bytes;
  bool constant;
};

// Words of a block. The vector unit works on whole squares around those that are wanted.
struct Window {
  uint32_t at;
  uint32_t count;
  uint32_t skipped;
  uint32_t wanted;
};

class Joiner {
 public:
  __aicore__ inline Joiner(Memory& ub, const Layout& layout, GM_ADDR table_bytes,
                           const Table& table)
      : ub_(ub),
        layout_(layout),
        offsets_(ub.Get<ColumnOffsets>(), As<uint8_t>(ub.Get<Scratch>()), table_bytes, table,
                 layout.arrangement, 1),
        lower_(ub.Get<LowerPlanes>(), 0),
        output_(ub.Get<Output>(), 0) {}

  __aicore__ inline uint32_t TileWords() const {
    if (layout_.word_bytes <= sizeof(int16_t)) return kTileEntries;
    return RoundDown(LowerPlanes::kCount / (layout_.word_bytes - 1), kRowBlockEntries);
  }

  // Starts to load a window's lower planes, which arrive while its top plane is being expanded.
  __aicore__ inline void Fetch(const LowerPlane* planes, const Window& window) {
    if (layout_.word_bytes == 1) return;
    const ByteTensor slot = lower_.BeginFill();
    for (uint32_t plane = 0; plane + 1 < layout_.word_bytes; ++plane) {
      if (planes[plane].constant) continue;
      LoadBytes(slot[plane * window.count], planes[plane].bytes + window.at,
                window.skipped + window.wanted);
    }
    lower_.EndFill();
  }

  // `top` has a tile of free lanes after its own. `first_word` is the window's, in the stream.
  __aicore__ inline void Join(GM_ADDR out, const LowerPlane* planes, const Lanes& top,
                              const Window& window, uint64_t first_word) {
    if (layout_.word_bytes == 1) {
      if (layout_.arrangement == Arrangement::kMiniFloat) RotateRight(top, window.count);
      StorePlane(out, top, window);
      return;
    }
    const uint32_t count = window.count;
    const uint32_t parts = layout_.word_bytes / sizeof(int16_t);
    const ByteTensor fetched = lower_.BeginUse();
    const Lanes apart = top[kTileEntries];
    for (uint32_t part = 0; part + 1 < parts; ++part) {
      const Lanes high = ub_.Get<Scratch>();
      ReadPlane<uint8_t>(apart[part * count], planes, fetched, 2 * part, count);
      ReadPlane<uint8_t>(high, planes, fetched, 2 * part + 1, count);
      JoinBytes(apart[part * count], apart[part * count], high, count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    const Lanes second = apart[(parts - 1) * count];
    if (HasOffsets(layout_.arrangement)) {
      ReadPlane<int8_t>(second, planes, fetched, 2 * parts - 2, count);
    } else {
      ReadPlane<uint8_t>(second, planes, fetched, 2 * parts - 2, count);
    }
    lower_.EndUse();

    const Lanes words = As<int16_t>(output_.BeginFill());
    const Lanes head = parts == 1 ? words : second;
    if (HasOffsets(layout_.arrangement)) {
      JoinFloat(second, top, count);
      offsets_.Apply(head, second, first_word, count);
    } else {
      JoinBytes(head, second, top, count);
    }
    if (parts > 1) {
      AscendC::PipeBarrier<PIPE_V>();
      Interleave(words, apart, ub_.Get<Scratch>(), parts, count);
    }
    AscendC::PipeBarrier<PIPE_V>();
    const uint32_t first = Align(words, window.skipped * parts, window.wanted * parts);
    output_.EndFill();
    StoreBytes(out, output_.BeginUse()[first * sizeof(int16_t)],
               window.wanted * layout_.word_bytes);
    output_.EndUse();
  }

  // Stores a plane's wanted lanes as bytes.
  __aicore__ inline void StorePlane(GM_ADDR to, const Lanes& plane, const Window& window) {
    const Lanes wanted = plane[Align(plane, window.skipped, window.wanted)];
    Convert(As<half>(wanted), wanted, window.wanted);
    AscendC::PipeBarrier<PIPE_V>();
    Convert(output_.BeginFill(), As<half>(wanted), window.wanted);
    Store(output_, to, window.wanted);
    AscendC::PipeBarrier<PIPE_V>();
  }

 private:
  // Moves lanes down so that lane `first` starts a block, and says where that is.
  __aicore__ inline uint32_t Align(const Lanes& lanes, uint32_t first, uint32_t count) const {
    const uint32_t excess = first % kLanesPerBlock;
    if (excess != 0) {
      SetLanesToDrop(ub_, excess);
      AscendC::PipeBarrier<PIPE_V>();
      DropLanes(ub_, lanes[first - excess], lanes[first - excess], excess + count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    return first - excess;
  }

  template <typename Byte>
  __aicore__ inline void ReadPlane(const Lanes& to, const LowerPlane* planes,
                                   const ByteTensor& fetched, uint32_t plane,
                                   uint32_t count) const {
    if (planes[plane].constant) {
      const auto value = static_cast<Byte>(GlobalBytes(planes[plane].bytes)[0]);
      AscendC::Duplicate(to, static_cast<int16_t>(value), count);
    } else {
      Widen(to, As<Byte>(fetched[plane * count]), count);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ static inline void JoinBytes(const Lanes& to, const Lanes& low, const Lanes& high,
                                          uint32_t count) {
    ShiftUp(high, high, kByteBits, count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Or(to, low, high, count);
  }

  // `second` comes sign-extended, which puts the float's sign in place, and ends as the head.
  __aicore__ inline void JoinFloat(const Lanes& second, const Lanes& top, uint32_t count) const {
    constexpr uint32_t kExponentShift = 7;
    constexpr uint32_t kHalfMantissaShift = 3;
    if (layout_.arrangement == Arrangement::kHalf) {
      const Lanes exponent = ub_.Get<Scratch>();
      ShiftUp(exponent, top, kExponentShift, count);
      ShiftUp(second, second, kHalfMantissaShift, count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Or(top, top, exponent, count);
      KeepBits(second, second, MaskOf(ub_, kHalfSecondPlane), count);
      AscendC::PipeBarrier<PIPE_V>();
      KeepBits(top, top, MaskOf(ub_, kHalfTopPlane), count);
    } else {
      ShiftUp(top, top, kExponentShift, count);
      KeepBits(second, second, MaskOf(ub_, kWideSecondPlane), count);
    }
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Or(second, second, top, count);
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void RotateRight(const Lanes& bytes, uint32_t count) const {
    AscendC::Muls(bytes, bytes, int16_t{0x0101}, count);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftDown(bytes, bytes, 1, count);
    AscendC::PipeBarrier<PIPE_V>();
    KeepBits(bytes, bytes, MaskOf(ub_, kLowByte), count);
    AscendC::PipeBarrier<PIPE_V>();
  }

  Memory& ub_;
  Layout layout_;
  Offsets offsets_;
  // One slot each is enough: a tile's copies run while the vector unit expands a top plane.
  InputRing<uint8_t, 1> lower_;
  OutputRing<uint8_t, 1> output_;
};

}  // namespace hans_npu::dense::decoding
