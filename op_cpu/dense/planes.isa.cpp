#include "op_cpu/dense/planes.h"

#include <cstring>

#include "op_cpu/dense/group.h"
#include "op_cpu/dense/plane_vectors.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {
namespace {

// Each loop takes a whole number of groups.
template <size_t kBytes, Arrangement kArrangement>
struct Words {
  static void Split(const uint8_t* words, const uint16_t* offsets, size_t count,
                    const Planes& planes_given, Upcoming& upcoming) {
    const Planes planes = planes_given;  // Copies, which no store can be thought to change.
    Upcoming ahead = upcoming;
    for (size_t group = 0; group < count; group += kGroupBytes) {
      ahead.Step(kBytes);
      for (size_t part = 0; part < kGroupBytes; part += kVectorBytes) {
        const size_t at = group + part;
        Vector v[kBytes];
        SplitVectors<kArrangement>(words, offsets, at, v);
        for (size_t p = 0; p < kBytes; ++p) Put(planes[p] + at, v[p], false);
      }
    }
    upcoming = ahead;
  }

  template <bool kStreaming>
  static void Join(const ConstPlanes& planes_given, const uint16_t* offsets, size_t count,
                   uint8_t* words, Upcoming& upcoming) {
    const ConstPlanes planes = planes_given;
    Upcoming ahead = upcoming;
    for (size_t group = 0; group < count; group += kGroupBytes) {
      ahead.Step(CeilDiv(kBytes, 2));
      for (size_t part = 0; part < kGroupBytes; part += kVectorBytes) {
        const size_t at = group + part;
        Vector v[kBytes];
        JoinVectors<kArrangement>(planes, offsets, at, v);
        for (size_t i = 0; i < kBytes; ++i) {
          uint8_t* to = words + at * kBytes + i * kVectorBytes;
          Put(to, v[i], kStreaming);
        }
      }
    }
    upcoming = ahead;
  }
};

struct Loops {
  void (*split)(const uint8_t*, const uint16_t*, size_t, const Planes&, Upcoming&);
  void (*join)(const ConstPlanes&, const uint16_t*, size_t, uint8_t*, Upcoming&);
  decltype(join) join_streaming;
};

template <size_t kBytes, Arrangement kArrangement, typename W = Words<kBytes, kArrangement>>
constexpr Loops kLoops = {W::Split, W::template Join<false>, W::template Join<true>};

template <Arrangement kArrangement>
const Loops& WideLoops(uint32_t word_bytes) {
  if (word_bytes == 2) return kLoops<2, kArrangement>;
  return word_bytes == 4 ? kLoops<4, kArrangement> : kLoops<8, kArrangement>;
}

const Loops& LoopsFor(const Layout& layout) {
  switch (layout.arrangement) {
    case Arrangement::kMiniFloat:
      return kLoops<1, Arrangement::kMiniFloat>;
    case Arrangement::kHalf:
      return kLoops<2, Arrangement::kHalf>;
    case Arrangement::kWideFloat:
      return WideLoops<Arrangement::kWideFloat>(layout.word_bytes);
    default:
      return layout.word_bytes == 1 ? kLoops<1, Arrangement::kBytes>
                                    : WideLoops<Arrangement::kBytes>(layout.word_bytes);
  }
}

}  // namespace

void SplitWords(const Layout& layout, const Offsets& offsets, uint64_t first, uint32_t count,
                const uint8_t* words, Planes planes, Upcoming& upcoming) {
  const auto split = LoopsFor(layout).split;
  while (count >= kGroupBytes) {
    const size_t run = Lesser(Offsets::kRun, RoundDown(count, kGroupBytes));
    split(words, offsets.From(first), run, planes, upcoming);
    for (uint32_t p = 0; p < layout.word_bytes; ++p) planes[p] += run;
    words += run * layout.word_bytes;
    first += run;
    count -= run;
  }
  if (count == 0) return;
  uint8_t padded[kGroupBytes * kMaxPlanes] = {};
  std::memcpy(padded, words, size_t{count} * layout.word_bytes);
  split(padded, offsets.From(first), kGroupBytes, planes, upcoming);
}

void JoinWords(const Layout& layout, const Offsets& offsets, uint64_t first, uint32_t count,
               ConstPlanes planes, uint8_t* words, bool streaming, Upcoming& upcoming) {
  const Loops& loops = LoopsFor(layout);
  streaming = streaming && reinterpret_cast<uintptr_t>(words) % kVectorBytes == 0;
  while (count >= kGroupBytes) {
    const size_t run = Lesser(Offsets::kRun, RoundDown(count, kGroupBytes));
    (streaming ? loops.join_streaming : loops.join)(planes, offsets.From(first), run, words,
                                                    upcoming);
    for (uint32_t p = 0; p < layout.word_bytes; ++p) planes[p] += run;
    words += run * layout.word_bytes;
    first += run;
    count -= run;
  }
  if (count == 0) return;
  uint8_t padded[kMaxPlanes][kGroupBytes] = {};
  for (uint32_t p = 0; p < layout.word_bytes; ++p) {
    std::memcpy(padded[p], planes[p], count);
    planes[p] = padded[p];
  }
  uint8_t joined[kGroupBytes * kMaxPlanes];
  loops.join(planes, offsets.From(first), kGroupBytes, joined, upcoming);
  std::memcpy(words, joined, size_t{count} * layout.word_bytes);
}

void CopyStreaming(const uint8_t* from, size_t bytes, uint8_t* to) {
  size_t at = Lesser(bytes, -reinterpret_cast<uintptr_t>(to) % kGroupBytes);
  std::memcpy(to, from, at);
  for (; at + kVectorBytes <= bytes; at += kVectorBytes) Put(to + at, LoadVector(from + at), true);
  std::memcpy(to + at, from + at, bytes - at);
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
