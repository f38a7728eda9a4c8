// Puts a tile's planes together into words, and stores those that are wanted.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/a2/offsets.h"
#include "op_kernel/dense/a2/shuffle.h"

namespace hans_npu::dense::on_a2::decoding {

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
        offsets_(ub.Get<ColumnOffsets>(), As<uint8_t>(ub.Get<Spare>()), table_bytes, table,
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

  // The top plane is in Tile. `first_word` is the window's, in the stream.
  __aicore__ inline void Join(GM_ADDR out, const LowerPlane* planes, const Window& window,
                              uint64_t first_word) {
    if (layout_.word_bytes == 1) {
      StorePlane(out, window, layout_.arrangement == Arrangement::kMiniFloat);
      return;
    }
    // A word's 16-bit parts are made apart, with the output's slot as scratch until the last step.
    const uint32_t count = window.count;
    const uint32_t parts = layout_.word_bytes / sizeof(int16_t);
    const ByteTensor fetched = lower_.BeginUse();
    const Lanes words = As<int16_t>(output_.BeginFill());
    const Lanes apart = ub_.Get<Spare>();
    for (uint32_t part = 0; part + 1 < parts; ++part) {
      const Lanes own = apart[part * count];
      ReadPlane<uint8_t>(words, planes, fetched, 2 * part + 1, own, count);
      ShiftUp(words[count], words, kByteBits, count);
      AscendC::PipeBarrier<PIPE_V>();
      ReadPlane<uint8_t>(words, planes, fetched, 2 * part, own, count);
      AscendC::Or(own, words, words[count], count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    const Lanes own = apart[(parts - 1) * count];
    const Lanes head = parts == 1 ? words : own;
    if (HasOffsets(layout_.arrangement)) {
      ReadPlane<int8_t>(words, planes, fetched, 2 * parts - 2, own, count);
      JoinFloat(words, own, count);
      offsets_.Apply(head, ub_.Get<Tile>(), first_word, count);
    } else {
      ReadPlane<uint8_t>(words, planes, fetched, 2 * parts - 2, own, count);
      ShiftUp(own, ub_.Get<Tile>(), kByteBits, count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Or(head, words, own, count);
    }
    lower_.EndUse();
    AscendC::PipeBarrier<PIPE_V>();
    if (parts > 1) {
      Interleave(words, apart, ub_.Get<Tile>(), parts, count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    const uint32_t first = Align(words, window.skipped * parts, window.wanted * parts);
    output_.EndFill();
    StoreBytes(out, output_.BeginUse()[first * sizeof(int16_t)],
               window.wanted * layout_.word_bytes);
    output_.EndUse();
  }

  // Stores the wanted lanes of Tile as bytes, rotated right by a bit if asked.
  __aicore__ inline void StorePlane(GM_ADDR to, const Window& window, bool rotate) {
    const Lanes tile = ub_.Get<Tile>();
    const Lanes values = ub_.Get<Spare>();
    if (rotate) {
      AscendC::Muls(tile, tile, int16_t{0x0101}, window.count);
      AscendC::PipeBarrier<PIPE_V>();
      ShiftDown(values, tile, 1, window.count);
      AscendC::PipeBarrier<PIPE_V>();
      KeepBits(tile, values, MaskOf(ub_, kLowByte), window.count);
      AscendC::PipeBarrier<PIPE_V>();
      Convert(As<half>(values), tile, window.count);
    } else {
      AscendC::Adds(As<half>(values), As<half>(tile), HalfOf(-kBiasValue), window.count);
    }
    AscendC::PipeBarrier<PIPE_V>();
    const uint32_t first = Align(values, window.skipped, window.wanted);
    Convert(output_.BeginFill(), As<half>(values)[first], window.wanted);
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
                                   const ByteTensor& fetched, uint32_t plane, const Lanes& scratch,
                                   uint32_t count) const {
    if (planes[plane].constant) {
      const auto value = static_cast<Byte>(GlobalBytes(planes[plane].bytes)[0]);
      AscendC::Duplicate(to, static_cast<int16_t>(value), count);
    } else {
      Widen(to, As<Byte>(fetched[plane * count]), scratch, count);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Turns the top plane in Tile into the head. The second plane comes sign-extended, which puts the
  // float's sign in place, and is used up.
  __aicore__ inline void JoinFloat(const Lanes& second, const Lanes& scratch,
                                   uint32_t count) const {
    constexpr uint32_t kExponentShift = 7;
    constexpr uint32_t kHalfMantissaShift = 3;
    const Lanes top = ub_.Get<Tile>();
    const bool is_half = layout_.arrangement == Arrangement::kHalf;
    if (is_half) {
      ShiftUp(second, second, kHalfMantissaShift, count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    KeepBits(scratch, second, MaskOf(ub_, is_half ? kHalfSecondPlane : kWideSecondPlane), count);
    AscendC::PipeBarrier<PIPE_V>();
    ShiftUp(second, top, kExponentShift, count);
    AscendC::PipeBarrier<PIPE_V>();
    if (is_half) {
      KeepBits(second, second, MaskOf(ub_, kHalfExponent), count);
      KeepBits(top, top, MaskOf(ub_, kHalfLowBits), count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Or(scratch, scratch, top, count);
      AscendC::PipeBarrier<PIPE_V>();
    }
    AscendC::Or(top, second, scratch, count);
    AscendC::PipeBarrier<PIPE_V>();
  }

  Memory& ub_;
  Layout layout_;
  Offsets offsets_;
  // One slot each is enough: a tile's copies run while the vector unit expands a top plane.
  InputRing<uint8_t, 1> lower_;
  OutputRing<uint8_t, 1> output_;
};

}  // namespace hans_npu::dense::on_a2::decoding
