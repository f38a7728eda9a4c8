#include "op_host/tiling/delta.h"

#include <algorithm>

#include "op_host/tiling/splitter.h"

namespace hans_npu::delta {
namespace {

uint32_t CoresForBlocksOf(const Chip& chip, uint64_t bytes) {
  Work work{BlockCount(bytes)};
  work.ub_bytes_fixed = a2::kUbBudget;
  return std::min(SplitWork(work, chip).cores, kMaxCores);
}

}  // namespace

Launch TileFingerprint(const Chip& chip, uint64_t bytes) {
  const uint32_t cores = CoresForBlocksOf(chip, bytes);
  return MakeLaunch("delta_fingerprint", cores, FingerprintPlan{bytes, cores}, kReportsEnd);
}

Launch TileEncode(const Chip& chip, const Layout& layout, uint64_t bytes) {
  EncodePlan plan = {layout, bytes, CoresForBlocksOf(chip, bytes), 0};
  const uint64_t each = std::max<uint64_t>(CeilDiv(BlockCount(bytes), plan.cores), 1);
  plan.share_blocks = static_cast<uint32_t>(CeilDiv(each, CeilDiv(each, kMaxShareBlocks)));
  return MakeLaunch("delta_encode", plan.cores, plan, SlabAt(plan, plan.cores));
}

Launch TileDecode(const Chip& chip, const Layout& layout, uint64_t bytes, uint64_t stream_bytes,
                  Task task, bool in_place) {
  const uint32_t cores = CoresForBlocksOf(chip, bytes);
  const DecodePlan plan = {layout, bytes, stream_bytes, cores, task, in_place};
  return MakeLaunch("delta_decode", cores, plan, kReportsEnd);
}

}  // namespace hans_npu::delta
