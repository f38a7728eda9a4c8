#include "op_host/tiling/dense.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>

#include "hans_npu/dense_plan.h"
#include "op_host/tiling/splitter.h"

namespace hans_npu::dense {
namespace {

// Both kernels' maps of UB are fixed, and fill the budget.
uint32_t CoresFor(const Chip& chip, uint64_t items) {
  Work work{items};
  work.ub_bytes_fixed = chip.arch == Arch::kA2 ? a2::kUbBudget : a950::kUbBudget;
  return SplitWork(work, chip).cores;
}

// No stream holds this many words, so the kernel refuses it, and sums of it do not overflow.
uint64_t Capped(uint64_t words) { return std::min(words, kMaxWords + 1); }

Launch LaunchDecode(const Chip& chip, DecodePlan& plan, uint64_t rows) {
  const uint32_t cores = CoresFor(chip, rows * plan.row_pieces);
  plan.rows = rows;
  plan.cores = cores;
  // The 950 keeps all of a block's planes in UB.
  const uint64_t workspace = chip.arch == Arch::kA2 ? SparePlanesAt(plan.layout, cores) : 0;
  return MakeLaunch("dense_decode", cores, plan, workspace);
}

}  // namespace

Launch TileEncode(const Chip& chip, const Layout& layout, uint64_t words) {
  if (words > kMaxWords) {
    throw std::invalid_argument("a dense stream holds at most " + std::to_string(kMaxWords) +
                                " words, not " + std::to_string(words));
  }
  const uint64_t blocks = BlockCount(words);
  EncodePlan plan{};
  plan.layout = layout;
  plan.words = words;
  plan.cores = std::min(CoresFor(chip, blocks), kMaxEncodeCores);
  // Slabs of at most 1 MiB stay in L2 until they are moved.
  const uint64_t each = std::max<uint64_t>(CeilDiv(blocks, plan.cores), 1);
  const uint64_t rounds = CeilDiv(each, kMaxShareBlocks / layout.word_bytes);
  plan.share_blocks = static_cast<uint32_t>(CeilDiv(each, rounds));
  return MakeLaunch("dense_encode", plan.cores, plan, SlabAt(plan, plan.cores));
}

Launch TileDecode(const Chip& chip, const Layout& layout, uint64_t stream_bytes,
                  uint64_t first_word, uint64_t words) {
  DecodePlan plan{};
  plan.layout = layout;
  plan.stream_bytes = stream_bytes;
  plan.least_words = Capped(first_word) + Capped(words);
  plan.first_word = first_word;
  plan.row_words = words;
  plan.row_pieces = words == 0 ? 0 : BlockCount(first_word % kBlockWords + Capped(words));
  return LaunchDecode(chip, plan, 1);
}

Launch TileGather(const Chip& chip, const Layout& layout, uint64_t stream_bytes, uint64_t rows,
                  uint64_t row_words, uint64_t indices) {
  DecodePlan plan{};
  plan.layout = layout;
  plan.stream_bytes = stream_bytes;
  plan.least_words = row_words == 0 ? 0 : std::min(rows, kMaxWords / row_words + 1) * row_words;
  plan.row_words = row_words;
  plan.index_limit = rows;
  // Rows start at multiples of this within a block. An empty row still has its index checked.
  const uint64_t step = std::gcd<uint64_t>(row_words, kBlockWords);
  plan.row_pieces = std::max<uint64_t>(BlockCount(kBlockWords - step + Capped(row_words)), 1);
  return LaunchDecode(chip, plan, indices);
}

}  // namespace hans_npu::dense
