#include "op_host/tiling/splitter.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>

namespace hans_npu {
namespace {

uint64_t GrainsThatFit(const Work& work, const Chip& chip) {
  if (work.ub_bytes_fixed > chip.ub_bytes) return 0;
  if (work.ub_bytes_per_item == 0) return std::numeric_limits<uint32_t>::max() / work.grain;
  return (chip.ub_bytes - work.ub_bytes_fixed) / work.ub_bytes_per_item / work.grain;
}

}  // namespace

Split SplitWork(const Work& work, const Chip& chip) {
  if (work.grain == 0 || chip.vector_cores == 0) {
    throw std::invalid_argument("a split needs a positive grain and at least one vector core");
  }
  const uint64_t fitting = GrainsThatFit(work, chip);
  if (fitting == 0) {
    throw std::invalid_argument(std::to_string(work.grain) + " items of " +
                                std::to_string(work.ub_bytes_per_item) + " bytes and " +
                                std::to_string(work.ub_bytes_fixed) + " more bytes do not fit " +
                                std::to_string(chip.ub_bytes) + " bytes of UB");
  }
  const uint64_t grains = std::max<uint64_t>(CeilDiv(work.total, work.grain), 1);
  const uint64_t least_grains = std::max<uint64_t>(CeilDiv(work.least_share, work.grain), 1);
  const uint64_t cores = std::clamp<uint64_t>(grains / least_grains, 1, chip.vector_cores);
  const uint64_t longest_share = CeilDiv(grains, cores);
  const uint64_t turns = CeilDiv(longest_share, fitting);
  return {work.total, work.grain, static_cast<uint32_t>(cores),
          static_cast<uint32_t>(CeilDiv(longest_share, turns) * work.grain)};
}

}  // namespace hans_npu
