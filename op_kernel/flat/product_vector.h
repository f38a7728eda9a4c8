// A vector core's half of the flat product: it decodes its share of each stage of the weight.
#pragma once

#include <cstdint>

#include "hans_npu/flat_plan.h"
#include "kernel_operator.h"
#include "op_kernel/common/status.h"
#include "op_kernel/flat/blocks.h"
#include "op_kernel/flat/decoder.h"

namespace hans_npu::flat::product {

// A stage is one Nz matrix. Its pieces are dealt to the team's vector cores in turn, and the
// dealing runs on from one stage to the next. `Outlet` is the chip's way to the cube:
//
//   void Store(at, height, Piece, Words);  // Into the open stage, from element `at` on.
//   void CloseStagesBefore(stage);         // Hands them over, with or without pieces of this core.
//   void Drain();                          // After the last.
template <typename Outlet>
class StagesJob {
 public:
  using Order = InFractals;

  struct Place {
    uint64_t stage;
    uint32_t at;
    uint32_t height;
    bool closes;  // Whether it is this core's last piece of the stage.
  };

  __aicore__ inline StagesJob(Outlet& outlet, GM_ADDR group_sizes, const ProductPlan& plan)
      : plan_(plan),
        outlet_(outlet),
        blocks_(plan, group_sizes, AscendC::GetBlockIdx() / kVectorsPerCube),
        workers_(plan.team * kVectorsPerCube),
        next_(AscendC::GetBlockIdx() % workers_),
        first_tile_(plan.source.layout.band_tiles) {}

  __aicore__ inline bool Next(Piece& piece, Place& place) {
    while (next_ >= pieces_) {
      next_ -= pieces_;
      pieces_ = 0;
      if (!OpenStage()) return false;
    }
    const uint64_t band = block_.weight_row / kBandRows + next_ / tiles_;
    const uint32_t tile = next_ % tiles_;
    const uint64_t top = Greater(band * kBandRows, block_.weight_row);
    const uint64_t bottom = Lesser((band + 1) * kBandRows, block_.weight_row + block_.n.size);
    piece = {TileOf(plan_.source.layout, band, first_tile_ + tile),
             static_cast<uint32_t>(top % kBandRows), static_cast<uint32_t>(bottom - top)};
    const uint32_t height = RoundUp(block_.n.size, kBandRows);
    const auto row = static_cast<uint32_t>(top - block_.weight_row);
    next_ += workers_;
    place = {stages_ - 1, tile * kTileColumns * height + row * kLineWords, height,
             next_ >= pieces_};
    return true;
  }

  __aicore__ inline void Store(const Piece& piece, const Place& place, const Words& values) {
    outlet_.CloseStagesBefore(place.stage);
    outlet_.Store(place.at, place.height, piece, values);
    if (place.closes) outlet_.CloseStagesBefore(place.stage + 1);
  }

  // After the last piece. Returns whether the group sizes were sound.
  __aicore__ inline bool Finish() {
    outlet_.CloseStagesBefore(stages_);
    outlet_.Drain();
    return blocks_.SizesFit();
  }

 private:
  __aicore__ inline bool OpenStage() {
    const uint64_t band_tiles = plan_.source.layout.band_tiles;
    first_tile_ += tiles_;
    tiles_ = 0;
    while (first_tile_ == band_tiles) {
      if (!blocks_.Next(block_)) return false;
      if (!block_.is_padding) first_tile_ = 0;
    }
    tiles_ = static_cast<uint32_t>(
        Lesser<uint64_t>(plan_.stage_k / kTileColumns, band_tiles - first_tile_));
    const auto above = static_cast<uint32_t>(block_.weight_row % kBandRows);
    pieces_ = CeilDiv(above + block_.n.size, kBandRows) * tiles_;
    ++stages_;
    return true;
  }

  const ProductPlan& plan_;
  Outlet& outlet_;
  Blocks blocks_;
  uint32_t workers_;
  uint32_t next_;  // This core's next piece, from the start of the stage.
  uint64_t stages_ = 0;

  // The stage being dealt.
  Block block_{};
  uint64_t first_tile_;
  uint32_t tiles_ = 0;  // Of each band.
  uint32_t pieces_ = 0;
};

template <typename Expander, typename Outlet>
__aicore__ inline void RunVectorCore(GM_ADDR stream, GM_ADDR group_sizes, GM_ADDR workspace,
                                     GM_ADDR status, const ProductPlan& plan) {
  using Job = StagesJob<Outlet>;
  typename Expander::Memory ub;
  bool sound = decoding::HoldsLayout(plan.source);
  if (sound) {
    Outlet outlet(workspace, plan);
    Job job(outlet, group_sizes, plan);
    sound = decoding::Decoder<Expander, Job>(ub, stream, plan.source, job).Run();
    if (!job.Finish()) sound = false;
  }
  if (!sound) ReportBadData(status, ub.template Get<decoding::Report>());
}

}  // namespace hans_npu::flat::product
