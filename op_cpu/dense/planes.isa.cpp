// Plain loops, which the compiler vectorises for each path.
#include "op_cpu/dense/planes.h"

#include "hans_npu/bytes.h"
#include "op_cpu/dense/group.h"

// Planes never overlap each other, and there are too many for the compiler to check as it runs.
#if defined(__clang__)
#define HANS_NPU_NO_OVERLAP _Pragma("clang loop vectorize(assume_safety)")
#else
#define HANS_NPU_NO_OVERLAP _Pragma("GCC ivdep")
#endif

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::dense::HANS_NPU_PATH {
namespace {

// A form turns a word into the bytes of its planes, and back. The last two see its top 16 bits.
struct AsBytes {
  static constexpr bool kHasOffsets = false;
  template <typename Word>
  static Word Arrange(Word word) {
    return word;
  }
  template <typename Word>
  static Word Restore(Word word) {
    return word;
  }
};

struct AsMiniFloat {
  static constexpr bool kHasOffsets = false;
  static uint8_t Arrange(uint8_t word) { return word << 1 | word >> 7; }
  static uint8_t Restore(uint8_t word) { return word >> 1 | word << 7; }
};

struct AsHalf {
  static constexpr bool kHasOffsets = true;
  static uint8_t Top(uint16_t h) { return (h >> 7 & 0xF8) | (h & 7); }
  static uint8_t Second(uint16_t h) { return (h >> 8 & 0x80) | (h >> 3 & 0x7F); }
  static uint16_t Head(uint16_t top, uint16_t second) {
    return ((second << 8 & 0x8000) | (second << 3 & 0x03F8)) | ((top << 7 | top) & 0x7C07);
  }
};

struct AsWideFloat {
  static constexpr bool kHasOffsets = true;
  static uint8_t Top(uint16_t h) { return h >> 7; }
  static uint8_t Second(uint16_t h) { return (h >> 8 & 0x80) | (h & 0x7F); }
  static uint16_t Head(uint16_t top, uint16_t second) {
    return ((second << 8 | second) & 0x807F) | top << 7;
  }
};

template <typename Word, typename Form>
struct Codec {
  static constexpr uint32_t kBytes = sizeof(Word);
  static constexpr uint32_t kPlainBytes = Form::kHasOffsets ? kBytes - 2 : kBytes;

  static void Split(const uint8_t* __restrict words, const uint16_t* __restrict offsets,
                    size_t count, Planes planes) {
    HANS_NPU_NO_OVERLAP
    for (size_t i = 0; i < count; ++i) {
      auto word = LoadUnaligned<Word>(words + i * kBytes);
      if constexpr (Form::kHasOffsets) {
        const uint16_t head = static_cast<uint16_t>(word >> (8 * kPlainBytes)) - offsets[i];
        planes[kBytes - 1][i] = Form::Top(head);
        planes[kBytes - 2][i] = Form::Second(head);
      } else {
        word = Form::Arrange(word);
      }
      for (uint32_t p = 0; p != kPlainBytes; ++p) planes[p][i] = word >> (8 * p);
    }
  }

  static void Join(ConstPlanes planes, const uint16_t* __restrict offsets, size_t count,
                   uint8_t* __restrict words) {
    HANS_NPU_NO_OVERLAP
    for (size_t i = 0; i < count; ++i) {
      Word word = 0;
      for (uint32_t p = 0; p != kPlainBytes; ++p) word |= Word{planes[p][i]} << (8 * p);
      if constexpr (Form::kHasOffsets) {
        const uint16_t head = Form::Head(planes[kBytes - 1][i], planes[kBytes - 2][i]) + offsets[i];
        word |= Word{head} << (8 * kPlainBytes);
      } else {
        word = Form::Restore(word);
      }
      StoreUnaligned(words + i * kBytes, word);
    }
  }
};

struct Loops {
  void (*split)(const uint8_t*, const uint16_t*, size_t, Planes);
  void (*join)(ConstPlanes, const uint16_t*, size_t, uint8_t*);
};

template <typename Word, typename Form>
constexpr Loops kLoops = {Codec<Word, Form>::Split, Codec<Word, Form>::Join};

template <typename Form>
Loops WideLoops(uint32_t word_bytes) {
  if (word_bytes == 2) return kLoops<uint16_t, Form>;
  return word_bytes == 4 ? kLoops<uint32_t, Form> : kLoops<uint64_t, Form>;
}

Loops LoopsFor(const Layout& layout) {
  switch (layout.arrangement) {
    case Arrangement::kMiniFloat:
      return kLoops<uint8_t, AsMiniFloat>;
    case Arrangement::kHalf:
      return kLoops<uint16_t, AsHalf>;
    case Arrangement::kWideFloat:
      return WideLoops<AsWideFloat>(layout.word_bytes);
    default:
      return layout.word_bytes == 1 ? kLoops<uint8_t, AsBytes>
                                    : WideLoops<AsBytes>(layout.word_bytes);
  }
}

}  // namespace

void SplitWords(const Layout& layout, const Offsets& offsets, uint64_t first, uint32_t count,
                const uint8_t* words, Planes planes) {
  const auto split = LoopsFor(layout).split;
  for (size_t done = 0; done < count; done += Offsets::kRun) {
    const size_t run = Lesser<size_t>(Offsets::kRun, count - done);
    split(words + done * layout.word_bytes, offsets.From(first + done), run, planes);
    for (uint32_t p = 0; p < layout.word_bytes; ++p) planes[p] += run;
  }
}

void JoinWords(const Layout& layout, const Offsets& offsets, uint64_t first, uint32_t count,
               ConstPlanes planes, uint8_t* words, bool streaming) {
  const auto join = LoopsFor(layout).join;
  streaming = streaming && reinterpret_cast<uintptr_t>(words) % kGroupBytes == 0;
  for (size_t done = 0; done < count; done += Offsets::kRun) {
    const size_t run = Lesser<size_t>(Offsets::kRun, count - done);
    uint8_t* to = words + done * layout.word_bytes;
    if (streaming && run == Offsets::kRun) {
      alignas(kGroupBytes) uint8_t staged[Offsets::kRun * kMaxPlanes];
      join(planes, offsets.From(first + done), run, staged);
      for (size_t at = 0; at < run * layout.word_bytes; at += kGroupBytes) {
        StoreStreaming(to + at, Load(staged + at));
      }
    } else {
      join(planes, offsets.From(first + done), run, to);
    }
    for (uint32_t p = 0; p < layout.word_bytes; ++p) planes[p] += run;
  }
  if (streaming) FinishStreaming();
}

}  // namespace hans_npu::cpu::dense::HANS_NPU_PATH
HANS_NPU_PATH_END
