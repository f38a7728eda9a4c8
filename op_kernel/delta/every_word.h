// Blocks with a code for every word, on the scalar unit. They are rare where kernels matter.
#pragma once

#include <cstdint>

#include "hans_npu/delta_words.h"
#include "kernel_operator.h"
#include "op_kernel/delta/bits.h"

namespace hans_npu::delta {

struct SectionWriters {
  BitWriter runs;
  BitWriter lows;
  BitWriter dropped;
};

template <typename Line>
__aicore__ inline void PutEveryWord(const WordShape& shape, const Words& old, const Words& now,
                                    uint32_t count, SectionWriters& to) {
  for (uint32_t first = 0; first < count; first += kGroupWords) {
    const uint32_t last = Lesser(first + kGroupWords, count);
    ScaleFitter<Bits> fitter(shape);
    for (uint32_t at = first; at < last; at += kSampleStride) fitter.Add(old.Get(at), now.Get(at));
    const Line line = {shape, fitter.Scale()};
    to.lows.Put(line.scale, kScaleBits);
    for (uint32_t at = first; at < last; ++at) {
      const uint64_t word = now.Get(at);
      const Move<uint64_t> move = MoveBetween(line, old.Get(at), word);
      const Field<uint64_t> dropped = line.DroppedFrom(word);
      to.runs.Put(uint64_t{1} << move.run, static_cast<uint32_t>(move.run) + 1);
      PutWide(to.lows, move.low.value, static_cast<uint32_t>(move.low.bits));
      PutWide(to.dropped, dropped.value, static_cast<uint32_t>(dropped.bits));
    }
  }
}

template <typename Line>
__aicore__ inline void TakeEveryWord(const WordShape& shape, const Room& coded, uint32_t size,
                                     const Words& words, uint32_t count) {
  BitReader head(coded, 0, size);
  const Sections sections = TakeSections(head, size);
  BitReader runs(coded, sections.runs_at, sections.lows_at);
  BitReader lows(coded, sections.lows_at, sections.dropped_at);
  BitReader dropped(coded, sections.dropped_at, size);
  Line line = {shape, 0};
  for (uint32_t at = 0; at < count; ++at) {
    if (at % kGroupWords == 0) line.scale = static_cast<uint32_t>(Take(lows, kScaleBits));
    const uint64_t old = words.Get(at);
    const uint64_t run = Bits::TrailingZeros(runs.Peek() | uint64_t{1} << kEscapeRun);
    runs.Skip(static_cast<uint32_t>(run) + 1);
    const uint64_t low = TakeWide(lows, static_cast<uint32_t>(LowBitsAfter(line, old, run)));
    const uint64_t place = PlaceAfter(line, old, run, low);
    const uint64_t bits = line.template DroppedBitsAt<Bits>(place);
    words.Set(at, line.WordAt(place, {TakeWide(dropped, static_cast<uint32_t>(bits)), bits}));
  }
}

}  // namespace hans_npu::delta
