// Narrow rows with small counts, without Gather, which moves only five lanes a cycle.
//
// A transposition gives each lane of a strip a block, which it shares with the same lane of the
// other strips. Transposing back, with each block listed once for every copy, fills the slots. The
// packer then drops the copies that are not wanted.
#pragma once

#include <cstdint>

#include "kernel_operator.h"
#include "op_kernel/repeat_interleave/a2/patterns.h"

namespace hans_npu::repeat {

class SpreadRows {
  static constexpr uint32_t kInputBytes =
      kStrips * (kMostStripInputLanes / kWordBits | 1) * a2::kBlockBytes;
  static constexpr uint32_t kCountWords = 2 * kStrips * kMostStripBlocks;

  // Each slot has a tile's rows, and then their counts.
  using Inputs = Region<uint8_t, 2 * (kInputBytes + kCountWords * sizeof(int32_t)), Patterns::Map>;
  // The last slot's spare lanes read up to a square past its row.
  static constexpr uint32_t kTransposedBlocks = kMostStripInputLanes + kSquareSide;
  using Transposed = Region<uint16_t, kTransposedBlocks * kStrips, Inputs>;

 public:
  // Writes the copies of `rows`, numbered through all batches, from row `position` of the output.
  template <typename Map>
  __aicore__ inline static void Write(Ub<Map>& ub, GM_ADDR x, GM_ADDR counts, GM_ADDR out,
                                      const Plan& plan, uint32_t peak, const Share& rows,
                                      uint64_t position) {
    SpreadRows spread(ub, x, counts, plan, peak, rows);
    spread.RequestNext();
    spread.RequestNext();
    spread.ListSources();
    const Slots& slots = spread.slots_;
    const auto most =
        static_cast<uint32_t>(Lesser<uint64_t>(slots.TileRows(), rows.end - rows.begin));
    Packer packer(ub, out, position * plan.row_bytes, slots.lane_bytes);
    const Patterns patterns(ub, slots, most, plan.count_bytes, As<int32_t>(packer.tile()));
    if (!spread.IsCounted()) patterns.KeepAll(packer.pattern(), most);
    for (uint64_t row = rows.begin; row < rows.end;) {
      const uint32_t count = spread.TileAt(row);
      row += count;
      spread.Fill(packer, patterns, count);
      spread.RequestNext();
      packer.Write(slots.LanesOf(count), row == rows.end);
    }
  }

 private:
  template <typename Map>
  __aicore__ inline SpreadRows(Ub<Map>& ub, GM_ADDR x, GM_ADDR counts, const Plan& plan,
                               uint32_t peak, const Share& rows)
      : plan_(plan),
        x_(x),
        counts_(counts),
        unread_(rows),
        slots_(plan.row_bytes, peak, !IsCounted()),
        strip_bytes_(slots_.strip_rows * static_cast<uint32_t>(plan.row_bytes)),
        input_pitch_(CeilDiv(strip_bytes_, a2::kBlockBytes) | 1),
        inputs_(ub.template Get<Inputs>(), Inputs::kCount / 2),
        transposed_(ub.template Get<Transposed>()) {}

  __aicore__ inline bool IsCounted() const { return plan_.rows > 1; }

  // The rows in the tile that starts with this one. Counts start again with each batch.
  __aicore__ inline uint32_t TileAt(uint64_t row) const {
    const uint64_t end =
        IsCounted() ? Lesser(unread_.end, RoundUp(row + 1, plan_.rows)) : unread_.end;
    return static_cast<uint32_t>(Lesser<uint64_t>(slots_.TileRows(), end - row));
  }

  __aicore__ inline void RequestNext() {
    if (unread_.begin == unread_.end) return;
    const uint64_t row = unread_.begin;
    const uint32_t count = TileAt(row);
    unread_.begin += count;
    const uint32_t bytes = count * static_cast<uint32_t>(plan_.row_bytes);
    const uint32_t strips = bytes / strip_bytes_;
    const RowLayout layout{strip_bytes_, strip_bytes_, input_pitch_ * a2::kBlockBytes};
    const LocalTensor<uint8_t> input = inputs_.BeginFill();
    if (strips > 0) LoadRows(input, x_, row * plan_.row_bytes, layout, strips);
    if (const uint32_t whole = strips * strip_bytes_; whole < bytes)
      LoadBytes(input[strips * layout.ub_pitch], x_ + row * plan_.row_bytes + whole, bytes - whole);
    if (IsCounted()) {
      LoadBytes(input[kInputBytes], counts_ + row % plan_.rows * plan_.count_bytes,
                count * plan_.count_bytes);
    }
    inputs_.EndFill();
  }

  __aicore__ inline void Fill(const Packer& packer, const Patterns& patterns, uint32_t rows) {
    const LocalTensor<uint8_t> input = inputs_.BeginUse();
    if (IsCounted()) patterns.KeepCounted(packer.pattern(), As<int32_t>(input[kInputBytes]), rows);
    Square from, to;
    if (slots_.lane_bytes == 1) {  // GatherMask cannot move bytes, so they travel as halves.
      Convert(As<half>(packer.tile()), input, kStrips * input_pitch_ * a2::kBlockBytes);
      AscendC::PipeBarrier<PIPE_V>();
      ListBlocks(from, packer.tile(), 2 * input_pitch_);
    } else {
      ListBlocks(from, input, input_pitch_);
    }
    ListBlocks(to, transposed_, 1);
    TransposeSquares(to, kSquareSide, from, 1,
                     CeilDiv(slots_.strip_rows * slots_.row_lanes, kSquareSide));
    inputs_.EndUse();
    AscendC::PipeBarrier<PIPE_V>();
    FillSlots(packer.tile());
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Once, since doing it for every tile would take scalar code longer than the vector unit's work.
  // Spare lanes get blocks of their own: one that is listed again may wait for its group of banks.
  __aicore__ inline void ListSources() {
    const uint32_t row_blocks = slots_.rows * slots_.row_lanes;
    uint32_t listed = 0;
    for (uint32_t row = 0; row < row_blocks; row += slots_.row_lanes) {
      for (uint32_t copy = 0; copy < slots_.copies; ++copy) {
        for (uint32_t block = row; block < row + slots_.row_lanes; ++block)
          sources_[listed++] = static_cast<uint16_t>(block * a2::kBlockBytes);
      }
    }
    for (uint32_t block = row_blocks; listed % kSquareSide != 0; ++block)
      sources_[listed++] = static_cast<uint16_t>(block * a2::kBlockBytes);
  }

  // Each call makes the same block of every slot.
  __aicore__ inline void FillSlots(const LocalTensor<uint16_t>& tile) const {
    const uint64_t first = AddressOf(transposed_);
    Square from, to;
    for (uint32_t block = 0; block < slots_.blocks; ++block) {
      for (uint32_t i = 0; i < kSquareSide; ++i)
        from[i] = first + sources_[block * kSquareSide + i];
      ListBlocks(to, tile[block * kWordBits], slots_.pitch);
      TransposeSquares(to, slots_.blocks, from, slots_.rows * slots_.row_lanes, slots_.per_strip);
    }
  }

  const Plan& plan_;
  GM_ADDR x_;
  GM_ADDR counts_;
  Share unread_;
  Slots slots_;
  uint32_t strip_bytes_;
  uint32_t input_pitch_;  // In blocks.
  InputRing<uint8_t> inputs_;
  LocalTensor<uint16_t> transposed_;
  uint16_t sources_[kMostSlotLanes];  // For each lane of a slot, an offset in transposed_.
};

}  // namespace hans_npu::repeat
