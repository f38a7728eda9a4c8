// A dense stream whose front has been checked, and a reader of its words.
#pragma once

#include <algorithm>
#include <cstdint>

#include "hans_npu/bytes.h"
#include "op_cpu/dense/code.h"
#include "op_cpu/dense/section.h"
#include "op_cpu/window.h"

namespace hans_npu::cpu::dense {

class Stream {
 public:
  // Positions in the stream.
  struct Extent {
    uint64_t begin;
    uint64_t end;
  };

  // Throws CorruptData unless `bytes` start with a header of this layout, a table and an index.
  Stream(const Layout& layout, Bytes bytes) : Stream(layout, bytes, bytes.size) {}
  // Of a stream of `size` bytes whose blocks are read through a window.
  Stream(const Layout& layout, Bytes front, uint64_t size);

  const Code& code() const { return code_; }
  const uint8_t* data() const { return bytes_.data; }
  uint64_t size() const { return size_; }
  uint64_t words() const { return words_; }
  uint64_t Entry(uint64_t block) const;
  // Throws CorruptData unless the stream has `count` words from `first` on.
  void RequireWords(uint64_t first, uint64_t count) const;
  // Throws CorruptData unless it has just these words, and ends with their last block.
  void RequireExactly(uint64_t words) const;
  void RequireRows(uint64_t rows, uint64_t row_words) const;
  // Of the blocks [first, last). Throws CorruptData if the index puts them outside the stream.
  Extent ExtentOf(uint64_t first, uint64_t last) const;

 private:
  Bytes bytes_;
  uint64_t size_;
  Code code_;
  uint64_t words_;
  uint64_t blocks_at_;
};

// Keeps the planes of the last block that it decoded, so that reading on costs nothing twice.
// It is large: keep it off the stack.
class WordReader {
 public:
  // With a window, which must be open on the stream being read, blocks come from that.
  explicit WordReader(Window* window = nullptr) : window_(window) {}

  // The stream must have these words. Throws CorruptData.
  void Read(const Stream& stream, uint64_t first, uint64_t count, uint8_t* to, bool streaming);

  // Calls use(first, count, planes, upcoming) for the part of these words that lies in each block.
  template <typename Use>
  void ReadPlanes(const Stream& stream, uint64_t first, uint64_t count, Use use) {
    while (count != 0) {
      const uint64_t block = first / kBlockWords;
      if (stream_ != &stream || block_ != block) LoadBlock(stream, block);
      const uint32_t skipped = first % kBlockWords;
      const uint32_t taken = std::min<uint64_t>(count, kBlockWords - skipped);
      ConstPlanes planes{};
      for (uint32_t p = 0; p < stream.code().layout.word_bytes; ++p) {
        planes[p] = planes_[p] + skipped;
      }
      use(first, taken, planes, upcoming_);
      first += taken;
      count -= taken;
    }
  }

 private:
  void LoadBlock(const Stream& stream, uint64_t block);

  Window* window_;
  const Stream* stream_ = nullptr;
  uint64_t block_ = 0;
  ConstPlanes planes_;
  Upcoming upcoming_;
  List decoded_[kMaxPlanes];
  List spare_;
};

}  // namespace hans_npu::cpu::dense
