// Kernels with the tiles and the order of work of some whose time on a chip is published.
// benchmarks/bench_calibration.py names each source. They are run for their timing only.
#include "hans_npu/chip.h"
#include "hans_npu/integer.h"
#include "tests/simulator/kernels/cases.h"

namespace hans_npu::testing {
namespace {

// Arguments: rows, columns, a tile's rows and columns, parts, and passes over each part.
template <typename Copy>
void ReadMatrix(const Bench& t, Copy copy) {
  const int64_t rows = t[0] / GetBlockNum();
  const int64_t part_columns = CeilDiv(t[1], t[4]);
  for (int64_t pass = 0; pass < t[4] * t[5]; ++pass) {
    const int64_t first = pass / t[5] * part_columns;
    for (int64_t row = GetBlockIdx() * rows; row < (GetBlockIdx() + 1) * rows; row += t[2]) {
      for (int64_t column = first; column < first + part_columns; column += t[3])
        copy(t.Gm<half>(0)[row * t[1] + column], Lesser(t[3], t[1] - column));
    }
  }
}

template <typename T>
LocalTensor<T> Tensor(TPosition position, int64_t at, int64_t count) {
  return {position, at * static_cast<int64_t>(sizeof(T)), count};
}

}  // namespace

CASE(cores_measured_read) {
  const auto tile = Tensor<half>(TPosition::VECIN, 0, t[2] * t[3]);
  ReadMatrix(t, [&](const GlobalTensor<half>& from, int64_t columns) {
    DataCopyPad(tile, from, DataCopyExtParams{t[2], 2 * columns, 2 * (t[1] - columns), 0, 0}, {});
  });
}

CASE(cubes_measured_read) {
  const auto tile = Tensor<half>(TPosition::A1, 0, t[2] * t[3]);
  ReadMatrix(t, [&](const GlobalTensor<half>& from, int64_t columns) {
    DataCopy(tile, from, Nd2NzParams{1, t[2], columns, 0, t[1], t[2], 1, 0});
  });
}

namespace {

// Arguments: values, a tile's values, slots, and whether the inputs bypass L2.
template <uint32_t kSlots>
void AddVectors(const Bench& t) {
  const int64_t tile = t[1];
  InputRing<half, kSlots> in(Tensor<half>(TPosition::VECIN, 0, 2 * kSlots * tile), 2 * tile);
  OutputRing<half, kSlots> out(Tensor<half>(TPosition::VECOUT, 2 * kSlots * tile, kSlots * tile),
                               tile);
  GlobalTensor<half> x = t.Gm<half>(0), y = t.Gm<half>(1);
  if (t[3] != 0) {
    x.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    y.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
  }
  const int64_t share = RoundUp(CeilDiv(t[0], GetBlockNum()), 256);
  const int64_t end = Lesser(t[0], (GetBlockIdx() + 1) * share);
  for (int64_t at = GetBlockIdx() * share; at < end; at += tile) {
    const int64_t count = Lesser(tile, end - at);
    const auto loading = in.BeginFill();
    DataCopy(loading, x[at], count);
    DataCopy(loading[tile], y[at], count);
    in.EndFill();
    const auto loaded = in.BeginUse();
    Add(out.BeginFill(), loaded, loaded[tile], count);
    in.EndUse();
    out.EndFill();
    DataCopy(t.Gm<half>(2)[at], out.BeginUse(), count);
    out.EndUse();
  }
}

}  // namespace

CASE(cores_measured_add) { t[2] == 1 ? AddVectors<1>(t) : AddVectors<2>(t); }

// Arguments: the edge of the square matrices, a core's rows and columns, and a tile's rows. Half
// times transposed half gives float.
CASE(cubes_measured_matmul) {
  constexpr int64_t kColumns = 256, kDepth = 64, kSteps = 4, kPanel = kSteps * kDepth;
  const int64_t edge = t[0], rows = t[3];
  const int64_t first_row = GetBlockIdx() % (edge / t[1]) * t[1];
  const int64_t first_column = GetBlockIdx() / (edge / t[1]) * t[2];
  const int64_t panels = (rows + kColumns) * kPanel;
  Ring<half, HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2, 2> l1(
      Tensor<half>(TPosition::A1, 0, 2 * panels), panels);
  Ring<half, HardEvent::MTE1_M, HardEvent::M_MTE1, 2> l0a(
      Tensor<half>(TPosition::A2, 0, 2 * rows * kDepth), rows * kDepth);
  const auto sums = Tensor<float>(TPosition::CO1, 0, rows * kColumns);
  for (int64_t row = first_row; row < first_row + t[1]; row += rows) {
    for (int64_t column = first_column; column < first_column + t[2]; column += kColumns) {
      for (int64_t k = 0; k < edge; k += kPanel) {
        const auto loading = l1.BeginFill();
        DataCopy(loading, t.Gm<half>(0)[row * edge + k],
                 Nd2NzParams{1, rows, kPanel, 0, edge, rows, 1, 0});
        DataCopy(loading[rows * kPanel], t.Gm<half>(1)[column * edge + k],
                 Nd2NzParams{1, kColumns, kPanel, 0, edge, kColumns, 1, 0});
        l1.EndFill();
        const auto loaded = l1.BeginUse();
        for (int64_t step = 0; step < kSteps; ++step) {
          const auto b =
              Tensor<half>(TPosition::B2, step % 2 * kColumns * kDepth, kColumns * kDepth);
          // One call for each operand, as the measured kernels have. No layout matters here.
          LoadData(l0a.BeginFill(), loaded[step * rows * kDepth],
                   LoadData2DParams{0, rows * kDepth / 256, 1});
          LoadData(b, loaded[rows * kPanel + step * kColumns * kDepth],
                   LoadData2DParams{0, kColumns * kDepth / 256, 1});
          if (step == kSteps - 1) l1.EndUse();
          l0a.EndFill();
          Mmad(sums, l0a.BeginUse(), b, {rows, kColumns, kDepth, 0, false, k + step == 0});
          l0a.EndUse();
        }
      }
      Fence<HardEvent::M_FIX>();
      Fixpipe(t.Gm(2)[row * edge + column], sums, {kColumns, rows, rows, edge});
      Fence<HardEvent::FIX_M>();
    }
  }
}

// Argument: rows of 1024 floats, each sorted and split into keys and indices.
CASE(cores_measured_top_k) {
  constexpr int64_t kKeys = 1024;
  const auto keys = t.A(), records = t.B(), merged = t.Fresh();
  const auto merge = [&](uint16_t length, int64_t lists) {
    const uint16_t lengths[] = {length, length, length, length};
    MrgSort(merged,
            {records, records[2 * length], records[4 * length % (2 * kKeys)],
             records[6 * length % (2 * kKeys)]},
            {lengths, false, (1 << lists) - 1, kKeys / (lists * length)});
    PipeBarrier<PIPE_V>();
    DataCopy(records, merged, 2 * kKeys);
    PipeBarrier<PIPE_V>();
  };
  Duplicate(keys, 1.0F, 2 * kKeys);
  for (int64_t row = 0; row < t[0] / GetBlockNum(); ++row) {
    PipeBarrier<PIPE_V>();
    Sort32(records, keys, keys[kKeys].ReinterpretCast<uint32_t>(), kKeys / a2::kSortRun);
    PipeBarrier<PIPE_V>();
    merge(32, 4);
    merge(128, 4);
    merge(512, 2);
    uint64_t kept = 0;
    GatherMask(t.Out(), records, 1, false, 0, {1, 2 * kKeys / 64, 8, 0}, kept);
    GatherMask(t.Out()[kKeys], records, 2, false, 0, {1, 2 * kKeys / 64, 8, 0}, kept);
  }
}

}  // namespace hans_npu::testing
