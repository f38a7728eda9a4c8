// Blocks with a code for every word. The arithmetic is in loops of its own, which vectorise.
#include <algorithm>
#include <cstring>
#include <type_traits>

#include "op_cpu/delta/block.h"
#include "op_cpu/per_path.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::delta::HANS_NPU_PATH {
namespace {

template <typename Word>
using LaneOf = std::conditional_t<sizeof(Word) == 8, uint64_t, uint32_t>;

template <typename Lane>
struct Fields {
  Lane values[kGroupWords];
  Lane bits[kGroupWords];
};

template <typename Word>
HANS_NPU_INLINE LaneOf<Word> WordAt(const uint8_t* words, size_t at) {
  return LoadUnaligned<Word>(words + at * sizeof(Word));
}

// No field has more than kWidest bits. Several are joined for one Put, which is the serial step.
template <uint32_t kWidest, typename Lane>
HANS_NPU_INLINE void PutFields(BitWriter& writer, const Fields<Lane>& fields, size_t count) {
  constexpr size_t kJoined = Greater(kMostBits / kWidest, 1U);
  size_t at = 0;
  for (; kJoined > 1 && at + kJoined <= count; at += kJoined) {
    uint64_t value = 0;
    uint32_t bits = 0;
    for (size_t field = at; field < at + kJoined; ++field) {
      value |= uint64_t{fields.values[field]} << bits;
      bits += fields.bits[field];
    }
    writer.Put(value, bits);
  }
  for (; at < count; ++at) PutWide(writer, fields.values[at], fields.bits[at]);
}

template <uint32_t kWidest, typename Lane>
HANS_NPU_INLINE void TakeFields(BitReader& reader, Fields<Lane>& fields, size_t count) {
  constexpr size_t kJoined = kMostBits / kWidest;
  size_t at = 0;
  for (; kJoined > 0 && at + kJoined <= count && reader.FarFromEnd(); at += kJoined) {
    const uint64_t ahead = reader.PeekFarFromEnd();
    uint32_t used = 0;
    for (size_t field = at; field < at + kJoined; ++field) {
      fields.values[field] = ahead >> used & ((uint64_t{1} << fields.bits[field]) - 1);
      used += fields.bits[field];
    }
    reader.Skip(used);
  }
  for (; at < count; ++at) fields.values[at] = TakeWide(reader, fields.bits[at]);
}

// A run ends at each set bit. Runs that the section lacks are 0.
HANS_NPU_INLINE void TakeRuns(BitReader reader, size_t bytes, size_t count, uint8_t* runs) {
  size_t found = 0;
  uint32_t start = 0;
  for (uint32_t first = 0; first < 8 * bytes && found < count; first += kMostBits) {
    for (uint64_t ends = Take(reader, kMostBits); ends != 0; ends &= ends - 1) {
      const uint32_t end = first + Bits::TrailingZeros(ends);
      runs[found++] = Lesser(end - start, kEscapeRun);
      start = end + 1;
    }
  }
  if (found < count) std::fill(runs + found, runs + count, 0);
}

template <typename Word, typename Line>
__attribute__((flatten)) uint32_t Code(WordShape shape, const Pair pair, EncodeScratch& scratch) {
  using Lane = LaneOf<Word>;
  constexpr uint32_t kBits = 8 * sizeof(Word);
  shape.bits = kBits;
  BitWriter run_writer(scratch.coded + kSectionsAt);
  BitWriter low_writer(scratch.lows);
  BitWriter dropped_writer(scratch.dropped);
  const size_t words = pair.bytes / sizeof(Word);
  for (size_t first = 0; first < words; first += kGroupWords) {
    const size_t count = Lesser<size_t>(kGroupWords, words - first);
    const uint8_t* olds = pair.old + first * sizeof(Word);
    const uint8_t* nows = pair.now + first * sizeof(Word);
    ScaleFitter<Bits> fitter(shape);
    for (size_t at = 0; at < count; at += kSampleStride) {
      fitter.Add(WordAt<Word>(olds, at), WordAt<Word>(nows, at));
    }
    const Line line = {shape, fitter.Scale()};

    Fields<Lane> runs;
    Fields<Lane> lows;
    Fields<Lane> dropped;
    for (size_t at = 0; at < count; ++at) {
      const Lane now = WordAt<Word>(nows, at);
      const Move<Lane> move = MoveBetween(line, WordAt<Word>(olds, at), now);
      const Field<Lane> rest = line.DroppedFrom(now);
      runs.values[at] = Lane{1} << move.run;
      runs.bits[at] = move.run + 1;
      lows.values[at] = move.low.value;
      lows.bits[at] = move.low.bits;
      dropped.values[at] = rest.value;
      dropped.bits[at] = rest.bits;
    }
    low_writer.Put(line.scale, kScaleBits);
    PutFields<kEscapeRun + 1>(run_writer, runs, count);
    PutFields<kBits>(low_writer, lows, count);
    if (shape.mantissa != 0) PutFields<kBits>(dropped_writer, dropped, count);
  }
  const uint64_t head = SectionsHead(run_writer.bytes(), low_writer.bytes());
  std::memcpy(scratch.coded, &head, kSectionsAt);
  uint8_t* end = scratch.coded + kSectionsAt + run_writer.bytes();
  end = std::copy_n(scratch.lows, low_writer.bytes(), end);
  return std::copy_n(scratch.dropped, dropped_writer.bytes(), end) - scratch.coded;
}

template <typename Word, typename Line>
__attribute__((flatten)) void Apply(WordShape shape, Bytes coded, const uint8_t* old, Bytes now,
                                    ApplyScratch& scratch) {
  using Lane = LaneOf<Word>;
  constexpr uint32_t kBits = 8 * sizeof(Word);
  shape.bits = kBits;
  BitReader head(coded.data, coded.size);
  const auto [runs_at, lows_at, dropped_at] = TakeSections(head, coded.size);
  const size_t words = now.size / sizeof(Word);
  TakeRuns({coded.data + runs_at, lows_at - runs_at}, lows_at - runs_at, words, scratch.runs);
  BitReader low_reader(coded.data + lows_at, dropped_at - lows_at);
  BitReader dropped_reader(coded.data + dropped_at, coded.size - dropped_at);
  for (size_t first = 0; first < words; first += kGroupWords) {
    const size_t count = Lesser<size_t>(kGroupWords, words - first);
    const Line line = {shape, static_cast<uint32_t>(Take(low_reader, kScaleBits))};
    const uint8_t* olds = old + first * sizeof(Word);
    const uint8_t* runs = scratch.runs + first;

    Fields<Lane> fields;
    for (size_t at = 0; at < count; ++at) {
      fields.bits[at] = LowBitsAfter(line, WordAt<Word>(olds, at), Lane{runs[at]});
    }
    TakeFields<kBits>(low_reader, fields, count);
    Lane places[kGroupWords];
    for (size_t at = 0; at < count; ++at) {
      places[at] = PlaceAfter(line, WordAt<Word>(olds, at), Lane{runs[at]}, fields.values[at]);
      fields.bits[at] = line.template DroppedBitsAt<LaneBits>(places[at]);
    }
    if (shape.mantissa != 0) TakeFields<kBits>(dropped_reader, fields, count);
    uint8_t* to = now.data + first * sizeof(Word);
    for (size_t at = 0; at < count; ++at) {
      StoreUnaligned<Word>(to + at * sizeof(Word),
                           line.WordAt(places[at], {fields.values[at], fields.bits[at]}));
    }
  }
}

template <typename Word>
uint32_t CodeAs(const WordShape& shape, const Pair& pair, EncodeScratch& scratch) {
  return shape.mantissa == 0 ? Code<Word, IntegerLine<LaneOf<Word>>>(shape, pair, scratch)
                             : Code<Word, FloatLine<LaneOf<Word>>>(shape, pair, scratch);
}

template <typename Word>
void ApplyAs(const WordShape& shape, Bytes coded, const uint8_t* old, Bytes now,
             ApplyScratch& scratch) {
  shape.mantissa == 0 ? Apply<Word, IntegerLine<LaneOf<Word>>>(shape, coded, old, now, scratch)
                      : Apply<Word, FloatLine<LaneOf<Word>>>(shape, coded, old, now, scratch);
}

}  // namespace

uint32_t CodeEveryWord(const Layout& layout, const Pair& pair, EncodeScratch& scratch) {
  return HANS_NPU_FOR_WORD(layout.word_bytes, CodeAs, ShapeOf(layout), pair, scratch);
}

void ApplyEveryWord(const Layout& layout, Bytes coded, const uint8_t* old, Bytes now,
                    ApplyScratch& scratch) {
  HANS_NPU_FOR_WORD(layout.word_bytes, ApplyAs, ShapeOf(layout), coded, old, now, scratch);
}

}  // namespace hans_npu::cpu::delta::HANS_NPU_PATH
HANS_NPU_PATH_END
