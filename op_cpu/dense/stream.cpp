#include "op_cpu/dense/stream.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "hans_npu/errors.h"
#include "op_cpu/dense/translate.h"

namespace hans_npu::cpu::dense {
namespace {

using std::to_string;

constexpr uintptr_t kTierStride = 24;

[[noreturn]] void Refuse(const std::string& cause) {
  throw CorruptData("the dense stream " + cause);
}

std::string Describe(uint32_t word_bytes, uint32_t arrangement) {
  return to_string(word_bytes) + "-byte words in arrangement " + to_string(arrangement);
}

Code CheckedCode(const Layout& layout, Bytes bytes) {
  if (bytes.size < kHeaderBytes) Refuse("is truncated within its header");
  const uint8_t* header = bytes.data;
  if (LoadUnaligned<uint32_t>(header) != kMagic) Refuse("does not start with its magic number");
  const bool has_alphabet = StreamHasAlphabet(header, layout);
  if (header[kVersionAt] != kVersion && !has_alphabet) {
    Refuse("has version " + to_string(header[kVersionAt]) + ", and this release reads version " +
           to_string(kVersion) + ", or " + to_string(kAlphabetVersion) + " for integers and fp8");
  }
  if (header[kReservedAt] != 0) Refuse("has a reserved header byte set");
  if (LoadUnaligned<uint64_t>(header) != Signature(layout, has_alphabet)) {
    Refuse("holds " + Describe(header[kWordBytesAt], header[kArrangementAt]) +
           ", but the dtype asked for has " +
           Describe(layout.word_bytes, static_cast<uint32_t>(layout.arrangement)));
  }
  return {layout, header + kHeaderBytes, bytes.size - kHeaderBytes, has_alphabet};
}

}  // namespace

Stream::Stream(const Layout& layout, Bytes front, uint64_t size)
    : bytes_(front),
      size_(size),
      code_(CheckedCode(layout, front)),
      words_(LoadUnaligned<uint64_t>(front.data + kCountAt)),
      blocks_at_(BlocksAt(code_.table.bytes, words_)) {
  if (words_ > kMaxWords || blocks_at_ > front.size) {
    Refuse("of " + to_string(size) + " bytes is too short for the index of its " +
           to_string(words_) + " words");
  }
}

uint64_t Stream::Entry(uint64_t block) const {
  return LoadUnaligned<uint64_t>(bytes_.data + IndexAt(code_.table.bytes) + block * kEntryBytes);
}

void Stream::RequireWords(uint64_t first, uint64_t count) const {
  if (first > words_ || count > words_ - first) {
    Refuse("holds " + to_string(words_) + " words, but " + to_string(count) + " from number " +
           to_string(first) + " on were asked for");
  }
}

void Stream::RequireExactly(uint64_t words) const {
  const uint64_t end = ExtentOf(0, BlockCount(words_)).end;
  if (words_ != words || end != size_) {
    Refuse("holds " + to_string(words_) + " words in " + to_string(end) + " bytes, not " +
           to_string(words) + " in " + to_string(size_));
  }
}

void Stream::RequireRows(uint64_t rows, uint64_t row_words) const {
  uint64_t count = 0;
  RequireWords(0, __builtin_mul_overflow(rows, row_words, &count) ? UINT64_MAX : count);
}

Stream::Extent Stream::ExtentOf(uint64_t first, uint64_t last) const {
  const auto start = [&](uint64_t block) {
    return blocks_at_ + (block == 0 ? 0 : EndOf(Entry(block - 1)));
  };
  const Extent extent = {start(first), start(last)};
  if (extent.end < extent.begin) Refuse("has an index that runs backwards");
  if (extent.end > size_) {
    Refuse("is truncated: its index says " + to_string(extent.end) + " bytes or more, and it has " +
           to_string(size_));
  }
  return extent;
}

void WordReader::LoadBlock(const Stream& stream, uint64_t block) {
  stream_ = nullptr;
  const Code& code = stream.code();
  const uint32_t words = WordsInBlock(stream.words(), block);
  const uint64_t entry = stream.Entry(block);
  const auto [begin, end] = stream.ExtentOf(block, block + 1);
  const uint64_t size = end - begin;
  const auto refuse = [&](const char* cause) { Refuse("has " + (cause + to_string(block))); };
  if (size > uint64_t{words} * code.layout.word_bytes) refuse("too many bytes in block ");
  const uint8_t* const bytes = window_ ? window_->Cover(begin, end) : stream.data() + begin;
  // The next block is taken to be as long as this. The tiers fetch its start, and joining the rest.
  const uintptr_t next_block = reinterpret_cast<uintptr_t>(bytes) + size;
  const uintptr_t after_next = next_block + size;
  upcoming_ = {next_block, kTierStride};
  uint64_t at = 0;
  for (uint32_t p = 0; p < code.layout.word_bytes; ++p) {
    const PlaneCode& plane_code = code.table.planes[p];
    const uint8_t* from = bytes + at;
    Section section;
    if (!ParseSection(from, size - at, words, plane_code, ModeOf(entry, p), section)) {
      refuse("a section of impossible size in block ");
    }
    planes_[p] = section.mode == Mode::kPlain ? from : decoded_[p].bytes;
    if (section.mode == Mode::kConstant) {
      std::memset(decoded_[p].bytes, *from, words);
    } else if (section.mode != Mode::kPlain) {
      if (!HANS_NPU_DISPATCH(dense, DecodeTiers)(plane_code, code.bytes.data(), section, from,
                                                 decoded_[p], spare_, upcoming_)) {
        refuse("escapes that disagree with their count in block ");
      }
      if (code.table.alphabet_at != 0) {
        HANS_NPU_DISPATCH(dense, Translate)
        (&code.bytes[code.table.alphabet_at], decoded_[p].bytes, words, decoded_[p].bytes);
      }
    }
    at += section.bytes;
  }
  if (at != size) refuse("bytes left over in block ");
  upcoming_.stride = CeilDiv(after_next - std::min(upcoming_.next, after_next), kBlockWords / 64);
  stream_ = &stream;
  block_ = block;
}

void WordReader::Read(const Stream& stream, uint64_t first, uint64_t count, uint8_t* to,
                      bool streaming) {
  const Code& code = stream.code();
  ReadPlanes(stream, first, count,
             [&](uint64_t word, uint32_t taken, const ConstPlanes& planes, Upcoming& upcoming) {
               HANS_NPU_DISPATCH(dense, JoinWords)
               (code.layout, code.offsets, word, taken, planes, to, streaming, upcoming);
               to += size_t{taken} * code.layout.word_bytes;
             });
  if (streaming) FinishStreaming();
}

}  // namespace hans_npu::cpu::dense
