// Puts a tile's planes together into words, and stores those that are wanted.
#pragma once

#include <cstdint>

#include "hans_npu/dense_format.h"
#include "kernel_operator.h"
#include "op_kernel/common/sync.h"
#include "op_kernel/dense/a2/decode_map.h"
#include "op_kernel/dense/a2/offsets.h"
#include "op_kernel/dense/a2/shuffle.h"
#include "op_kernel/dense/a2/tile.h"

namespace hans_npu::dense::on_a2::decoding {

// Where a plane below the top one lies in global memory, decoded.
struct LowerPlane {
  GM_ADDR bytes;
  bool constant;
};

// Joins one tile. A word is made in 16-bit parts, and the highest is its head.
class Joiner {
  static constexpr uint32_t kExponentShift = 7;
  static constexpr uint32_t kHalfMantissaShift = 3;

 public:
  __aicore__ inline Joiner(Memory& ub, Outlet& outlet, const Layout& layout,
                           const LowerPlane* planes, const Window& window)
      : ub_(ub),
        outlet_(outlet),
        layout_(layout),
        planes_(planes),
        window_(window),
        count_(window.count),
        parts_(layout.word_bytes / sizeof(int16_t)),
        second_(ub.Get<Output>()),
        step_(parts_ == 0 ? kDone : kToHalf) {}

  __aicore__ static inline uint32_t MostWords(const Layout& layout) {
    return kTileEntries / CeilDiv(layout.word_bytes, uint32_t{sizeof(int16_t)});
  }

  // Starts to load the lower planes into Inputs, and says where they end.
  __aicore__ inline ByteTensor Load() const {
    for (uint32_t plane = 0; plane + 1 < layout_.word_bytes; ++plane) {
      if (planes_[plane].constant) continue;
      LoadBytes(Loaded(plane), planes_[plane].bytes + window_.at, window_.Used());
    }
    return Loaded(layout_.word_bytes - 1);
  }

  // Takes the second plane one step towards its place in the head. It works in Output, so the steps
  // can share the barriers of the top plane's. A float's is sign-extended, which moves its sign up.
  __aicore__ inline void Step() {
    if (step_ == kDone) return;
    const uint32_t plane = layout_.word_bytes - 2;
    const bool is_float = HasOffsets(layout_.arrangement);
    const Lanes before = second_.Now();
    if (step_ == kToHalf) {
      outlet_.Take();
      is_float ? BeginWidening<int8_t>(before, plane) : BeginWidening<uint8_t>(before, plane);
      if (planes_[plane].constant) step_ = kToInteger;
    } else if (step_ == kToInteger) {
      Convert(second_.Slide(), As<half>(before), count_);
    } else {
      ShiftUp(second_.Slide(), before, kHalfMantissaShift, count_);
    }
    ++step_;
    if (step_ == kShift && layout_.arrangement != Arrangement::kHalf) step_ = kDone;
  }

  // `top` is the top plane, biased, and `first_word` the window's place in the stream. Gives back
  // `inputs` as early as it can. Ends with a barrier.
  __aicore__ inline void Join(GM_ADDR out, Sliding& top, const Offsets& offsets,
                              uint64_t first_word, InputRing<uint8_t, 1>& inputs) {
    while (step_ != kDone) {
      Step();
      AscendC::PipeBarrier<PIPE_V>();
    }
    if (parts_ <= 1) inputs.EndUse();
    if (parts_ == 0) {
      StoreAsBytes(out, top.Now());
      return;
    }
    const Lanes apart = ub_.Get<Spare>()[kGroupLanes];
    const Lanes second = PlaceInHead(top);
    Lanes words = second_.Slide();
    const Lanes head = parts_ == 1 ? words : apart[(parts_ - 1) * count_];
    const Lanes placed = top.Now();
    if (HasOffsets(layout_.arrangement) && offsets.Any()) {
      AscendC::Add(top.Slide(), placed, second, count_);
      AscendC::PipeBarrier<PIPE_V>();
      offsets.Apply(head, top.Now(), first_word, count_);
    } else {
      AscendC::Add(head, placed, second, count_);
    }
    if (parts_ > 1) {
      for (uint32_t part = 0; part + 1 < parts_; ++part) JoinLower(apart[part * count_], 2 * part);
      inputs.EndUse();
      words = ub_.Get<Output>();
      AscendC::PipeBarrier<PIPE_V>();
      Interleave(words, apart, ub_.Get<Tile>(), parts_, count_);
    }
    AscendC::PipeBarrier<PIPE_V>();
    outlet_.Store(out, Align(words, parts_), window_.wanted * layout_.word_bytes);
  }

 private:
  enum : uint32_t { kToHalf, kToInteger, kShift, kDone };

  __aicore__ inline ByteTensor Loaded(uint32_t plane) const {
    return ub_.Get<Inputs>()[plane * count_];
  }

  // Bytes reach integer lanes only by way of half. A constant plane is there at once.
  template <typename Byte>
  __aicore__ inline void BeginWidening(const Lanes& to, uint32_t plane) const {
    if (planes_[plane].constant) {
      const auto value = static_cast<Byte>(GlobalBytes(planes_[plane].bytes)[0]);
      AscendC::Duplicate(to, static_cast<int16_t>(value), count_);
    } else {
      Convert(As<half>(to), As<Byte>(Loaded(plane)), count_);
    }
  }

  // Moves the top plane's bits to their places, and gives what is to be added to them.
  __aicore__ inline Lanes PlaceInHead(Sliding& top) const {
    const Lanes plane = top.Now();
    const bool is_float = HasOffsets(layout_.arrangement);
    if (layout_.arrangement == Arrangement::kHalf) {
      // The shift takes the three lowest bits along, and this brings them back.
      const Lanes shifted = top.Slide();
      const Lanes mend = top.SpareBeside(ub_);
      const Lanes low_bits = mend[kLanesPerRepeat];
      KeepManyBits(ub_, low_bits, plane, kHalfLowBits, count_);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Muls(mend, low_bits, int16_t{1 - (1 << kExponentShift)}, count_);
      ShiftUp(shifted, plane, kExponentShift, count_);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Add(top.Slide(), shifted, mend, count_);
      AscendC::PipeBarrier<PIPE_V>();
    } else {
      ShiftUp(top.Slide(), plane, is_float ? kExponentShift : kByteBits, count_);
    }
    const Lanes second = is_float ? top.SpareBeside(ub_) : second_.Now();
    if (is_float) KeepManyBits(ub_, second, second_.Now(), kSecondPlane, count_);
    AscendC::PipeBarrier<PIPE_V>();
    return second;
  }

  // Makes a part of the planes `low` and `low + 1`.
  __aicore__ inline void JoinLower(const Lanes& to, uint32_t low) const {
    const Lanes halves = ub_.Get<Tile>();
    const Lanes bytes = ub_.Get<Output>();
    AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t i = 0; i < 2; ++i) {
      BeginWidening<uint8_t>((planes_[low + i].constant ? bytes : halves)[i * count_], low + i);
    }
    AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t i = 0; i < 2; ++i) {
      if (planes_[low + i].constant) continue;
      Convert(bytes[i * count_], As<half>(halves)[i * count_], count_);
    }
    AscendC::PipeBarrier<PIPE_V>();
    const Lanes high = halves[kLanesPerRepeat];
    ShiftUp(high, bytes[count_], kByteBits, count_);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Or(to, bytes, high, count_);
  }

  // A minifloat's are rotated right by a bit.
  __aicore__ inline void StoreAsBytes(GM_ADDR to, const Lanes& plane) const {
    const Lanes tile = ub_.Get<Tile>();
    const Lanes spare = ub_.Get<Spare>();
    const bool rotate = layout_.arrangement == Arrangement::kMiniFloat;
    if (rotate) {
      AscendC::Muls(spare, plane, int16_t{0x0101}, count_);
      AscendC::PipeBarrier<PIPE_V>();
      ShiftDown(tile, spare, 1, count_);
      AscendC::PipeBarrier<PIPE_V>();
      KeepManyBits(ub_, spare, tile, kLowByte, count_);
      AscendC::PipeBarrier<PIPE_V>();
      Convert(As<half>(tile), spare, count_);
    } else {
      AscendC::Adds(As<half>(spare), As<half>(plane), HalfOf(-kBiasValue), count_);
    }
    AscendC::PipeBarrier<PIPE_V>();
    const Lanes values = Align(rotate ? tile : spare, 1);
    const Lanes bytes = outlet_.Take();
    Convert(As<uint8_t>(bytes), As<half>(values), window_.wanted);
    AscendC::PipeBarrier<PIPE_V>();
    outlet_.Store(to, bytes, window_.wanted);
  }

  // Moves the wanted words, of `ways` lanes each, down to the start of a block, and gives that.
  __aicore__ inline Lanes Align(const Lanes& lanes, uint32_t ways) const {
    const uint32_t excess = window_.skipped * ways % kLanesPerBlock;
    const Lanes block = lanes[window_.skipped * ways - excess];
    if (excess != 0) {
      SetLanesToDrop(ub_, excess);
      AscendC::PipeBarrier<PIPE_V>();
      DropLanes(ub_, block, block, excess + window_.wanted * ways);
      AscendC::PipeBarrier<PIPE_V>();
    }
    return block;
  }

  Memory& ub_;
  Outlet& outlet_;
  Layout layout_;
  const LowerPlane* planes_;
  Window window_;
  uint32_t count_;
  uint32_t parts_;
  Sliding second_;
  uint32_t step_;
};

}  // namespace hans_npu::dense::on_a2::decoding
