// One call each, with its arguments taken from the test.
#include "tests/simulator/kernels/cases.h"

// clang-format off
namespace hans_npu::testing {

// Calls body(T{}) for the type that has this sim::Type code.
template <typename... Types, typename Body>
void WithType(int64_t code, Body body) {
  ((static_cast<int64_t>(sim::TypeOf<Types>()) == code ? body(Types{}) : void()), ...);
}

#define TYPED(name, types, ...) \
  CASE(name) { WithType<types>(t[0], [&](auto zero) { using T = decltype(zero); __VA_ARGS__; }); }
#define ARITHMETIC int16_t, int32_t, half, float
#define REAL half, float
#define SHIFTED int16_t, uint16_t, int32_t, uint32_t
#define MOVED uint16_t, uint32_t
#define TRANSPOSED uint8_t, uint16_t, uint32_t
#define SCALAR(index) sim::FromRawBits<T>(t[index])
#define WORDS(index) reinterpret_cast<const uint64_t*>(t.arguments + (index))
#define OUT_A t.Out<T>(), t.A<T>()

TYPED(add, ARITHMETIC, Add(OUT_A, t.B<T>(), t[1]))
TYPED(subtract, ARITHMETIC, Sub(OUT_A, t.B<T>(), t[1]))
TYPED(multiply, ARITHMETIC, Mul(OUT_A, t.B<T>(), t[1]))
TYPED(maximum, ARITHMETIC, Max(OUT_A, t.B<T>(), t[1]))
TYPED(minimum, ARITHMETIC, Min(OUT_A, t.B<T>(), t[1]))
TYPED(divide, REAL, Div(OUT_A, t.B<T>(), t[1]))
TYPED(add_scalar, ARITHMETIC, Adds(OUT_A, SCALAR(2), t[1]))
TYPED(multiply_scalar, ARITHMETIC, Muls(OUT_A, SCALAR(2), t[1]))
TYPED(maximum_scalar, ARITHMETIC, Maxs(OUT_A, SCALAR(2), t[1]))
TYPED(minimum_scalar, ARITHMETIC, Mins(OUT_A, SCALAR(2), t[1]))
TYPED(bitwise_and, uint16_t, And(OUT_A, t.B<T>(), t[1]))
TYPED(bitwise_or, uint16_t, Or(OUT_A, t.B<T>(), t[1]))
TYPED(invert, uint16_t, Not(OUT_A, t[1]))
TYPED(absolute, REAL, Abs(OUT_A, t[1]))
TYPED(sqrt, REAL, Sqrt(OUT_A, t[1]))
TYPED(exp, REAL, Exp(OUT_A, t[1]))
TYPED(log, REAL, Ln(OUT_A, t[1]))
TYPED(relu, REAL, Relu(OUT_A, t[1]))
TYPED(shift_left, SHIFTED, ShiftLeft(OUT_A, SCALAR(2), t[1]))
TYPED(shift_right, SHIFTED, ShiftRight(OUT_A, SCALAR(2), t[1], 1, {}, t[3] != 0))
TYPED(add_strided, ARITHMETIC, Add(OUT_A, t.B<T>(), WORDS(1), t[3], {t[4], t[5], t[6], t[7], t[8], t[9]}))
TYPED(accumulate, ARITHMETIC, Add(OUT_A, t.Out<T>(), 256 / sizeof(T), t[1], {1, 1, 1, 0, 8, 0}))
TYPED(duplicate, MOVED, Duplicate(t.Out<T>(), SCALAR(1), WORDS(2), t[4], t[5], t[6]))
TYPED(create_index, ARITHMETIC, CreateVecIndex(t.Out<T>(), SCALAR(2), t[1]))
TYPED(copy, MOVED, Copy(OUT_A, t[1], t[2], {t[3], t[4], t[5], t[6]}))
TYPED(copy_counted, MOVED,
      SetMaskCount();
      SetVectorMask<T, MaskMode::COUNTER>(t[1]);
      Copy<T, false>(OUT_A, MASK_PLACEHOLDER, t[2], {t[3], t[4], t[5], t[6]}))
TYPED(mask_left_behind, int32_t,
      t[1] != 0 ? Adds(t.B<T>(), t.B<T>(), 0, 5) : Adds(t.B<T>(), t.B<T>(), 0, 5, 1, {});
      Adds<T, false>(OUT_A, 0, MASK_PLACEHOLDER, 2, {}))

CASE(cast) {
  SetDeqScale(half(1));
  WithType<int4b_t, int8_t, uint8_t, int16_t, half, bfloat16_t, int32_t, float, int64_t>(t[0], [&](auto to) {
    WithType<int4b_t, int8_t, uint8_t, int16_t, half, bfloat16_t, int32_t, float, int64_t>(t[1], [&](auto from) {
      using To = decltype(to);
      using From = decltype(from);
      if constexpr (sim::CastModes(sim::TypeOf<To>(), sim::TypeOf<From>()) != 0) {
        Cast(t.Out<uint8_t>().ReinterpretCast<To>(), t.A<uint8_t>().ReinterpretCast<From>(), RoundMode(t[2]), t[3]);
      }
    });
  });
}

TYPED(compare, REAL, Compare(t.Out<uint8_t>(), t.A<T>(), t.B<T>(), CMPMODE(t[1]), t[2]))
TYPED(compare_scalar, REAL, CompareScalar(t.Out<uint8_t>(), t.A<T>(), SCALAR(3), CMPMODE(t[1]), 1, t[2], {}))
TYPED(select, REAL, Select(t.Out<T>(), t.B<uint8_t>(), t.A<T>(), t.Out<T>(), SELMODE(t[1]), t[2]))
TYPED(select_scalar, REAL, Select(t.Out<T>(), t.B<uint8_t>(), t.A<T>(), SCALAR(2), SELMODE::VSEL_TENSOR_SCALAR_MODE, t[1]))
TYPED(select_by_register, float,
      Compare(t.A<T>(), t.B<T>(), CMPMODE::LT, 64, {});
      Select<T, SELMODE::VSEL_CMPMASK_SPR>(OUT_A, t.B<T>(), 1, {}))

TYPED(gather, MOVED, Gather(OUT_A, t.B<uint32_t>(), t[1], t[2]))
TYPED(gather_blocks, MOVED, Gatherb(OUT_A, t.B<uint32_t>(), t[1], {1, 8}))
TYPED(broadcast, MOVED, Brcb(OUT_A, t[1], {t[2], t[3]}))
// The count goes to Out[0], and the lanes from Out's second block on.
TYPED(gather_mask, MOVED,
      uint64_t kept;
      const GatherMaskParams params(t[4], t[5], t[6], t[7]);
      t[1] == 0 ? GatherMask(t.Fresh<T>(), t.A<T>(), t.B<T>(), t[2] != 0, t[3], params, kept)
                : GatherMask(t.A<T>(), t.A<T>(), t[1], t[2] != 0, t[3], params, kept);
      t.Out<T>().SetValue(0, kept);
      PipeBarrier<PIPE_V>();
      using Signed = std::make_signed_t<T>;
      Adds(t.Out<Signed>()[32 / sizeof(T)], t[1] == 0 ? t.Fresh<Signed>() : t.A<Signed>(), Signed{0}, kept))

TYPED(transpose, uint16_t, Transpose(t.Out<T>(), t.Out<T>()))
TYPED(transpose_images, TRANSPOSED, Transpose(OUT_A, t.Fresh<uint8_t>(), {t[1], t[2], t[3], t[4], TransposeType(t[5])}))
TYPED(transpose_blocks, TRANSPOSED,
      LocalTensor<T> to[16], from[16];
      for (int i = 0; i < 16; ++i) {
        to[i] = t.Out<T>()[i * t[1] * 32 / sizeof(T)];
        from[i] = t.A<T>()[i * t[2] * 32 / sizeof(T)];
      }
      TransDataTo5HD(to, from, {t[6] != 0, t[7] != 0, t[3], t[4], t[5]}))

TYPED(repeat_sum, REAL, WholeReduceSum(OUT_A, t[1], t[2], t[3], 1, t[4]))
TYPED(repeat_max, REAL, WholeReduceMax(OUT_A, t[1], t[2], t[3], 1, 8, ReduceOrder(t[4])))
TYPED(repeat_min, REAL, WholeReduceMin(OUT_A, t[1], t[2], t[3], 1, 8, ReduceOrder(t[4])))
TYPED(block_sum, REAL, BlockReduceSum(OUT_A, t[2], t[1], t[3], 1, 8))
TYPED(block_max, REAL, BlockReduceMax(OUT_A, t[2], t[1], t[3], 1, 8))
TYPED(block_min, REAL, BlockReduceMin(OUT_A, t[2], t[1], t[3], 1, 8))
TYPED(pair_sum, REAL, PairReduceSum(OUT_A, t[2], t[1], t[3], 1, 8))

TYPED(sort32, float, Sort32(OUT_A, t.B<uint32_t>(), t[1]))
// The lists are adjacent in A. How many records each gave goes to the last block of Out.
TYPED(merge, float,
      const uint16_t lengths[] = {uint16_t(t[1]), uint16_t(t[2]), uint16_t(t[3]), uint16_t(t[4])};
      const auto list = [&](int64_t records) { return t.A<T>()[2 * records]; };
      MrgSort(t.Out<T>(), {list(0), list(t[1]), list(t[1] + t[2]), list(t[1] + t[2] + t[3])}, {lengths, t[5] != 0, t[6], t[7]});
      Fence<HardEvent::V_S>();
      uint16_t taken[4];
      GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
      for (int i = 0; i < 4; ++i) t.Out<int32_t>().SetValue(2040 + i, taken[i]))

TYPED(load_blocks, uint8_t, DataCopy(t.Out<T>(), t.Gm<T>(0)[t[5]], {t[1], t[2], t[3], t[4]}))
TYPED(move_blocks, uint8_t, DataCopy(OUT_A, {t[1], t[2], t[3], t[4]}))
TYPED(load_padded, TRANSPOSED, DataCopyPad(t.Out<T>(), t.Gm<T>(0), {t[1], t[2], t[3], t[4], 0}, {true, t[5], t[6], T(t[7])}))
TYPED(store_bytes, uint8_t, DataCopyPad(t.Gm<T>(1)[t[5]], t.A<T>(), DataCopyExtParams{t[1], t[2], t[3], t[4], 0}))
TYPED(add_atomically, ARITHMETIC, SetAtomicAdd<T>(); DataCopy(t.Gm<T>(1), t.A<T>(), t[1]); SetAtomicNone())

CASE(scalar_bits) {
  const int64_t results[] = {GetBitCount<1>(t[1]), GetBitCount<0>(t[1]), CountLeadingZero(t[1]),
                             GetSFFValue<1>(t[1]), GetSFFValue<0>(t[1]), CountBitsCntSameAsSignBit(t[1])};
  for (int i = 0; i < 6; ++i) t.Out<int64_t>().SetValue(i, results[i]);
}

// Whole kernels, for the tests of cores, cost and mutation.

// Each round, every core adds its word to a total, and then takes the total as its word.
CASE(cores_sum) {
  const auto word = t.A<int32_t>();
  for (int64_t round = 0; round < t[0]; ++round) {
    AddAtomically(t.buffers[2] + 32 * round, word, 8);
    t[1] != 0 ? SyncAll(t.Gm<int32_t>(0), t.B<int32_t>()) : SyncAll();
    DataCopy(word, t.Gm<int32_t>(2)[8 * round], 8);
    Fence<HardEvent::MTE2_MTE3>();
  }
}

// Adds t[1] to buffer 0 in tiles, into buffer 2, through queues of t[0] buffers.
CASE(cores_stream) {
  constexpr uint32_t kTile = 256;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  t.pipe.InitBuffer(in, t[0], kTile * sizeof(int32_t));
  t.pipe.InitBuffer(out, t[0], kTile * sizeof(int32_t));
  for (uint32_t at = GetBlockIdx() * kTile; at < t[2]; at += GetBlockNum() * kTile) {
    auto source = in.AllocTensor<int32_t>();
    DataCopy(source, t.Gm<int32_t>(0)[at], kTile);
    in.EnQue(source);
    source = in.DeQue<int32_t>();
    auto result = out.AllocTensor<int32_t>();
    Adds(result, source, static_cast<int32_t>(t[1]), kTile);
    out.EnQue(result);
    in.FreeTensor(source);
    result = out.DeQue<int32_t>();
    DataCopy(t.Gm<int32_t>(2)[at], result, kTile);
    out.FreeTensor(result);
  }
}

// Reads t[0] tiles on each core, and does nothing with them. With t[1], all cores read the same.
CASE(cores_read) {
  for (int64_t i = 0; i < t[0]; ++i) {
    DataCopy(LocalTensor<uint8_t>(TPosition::VECCALC, 32768 + i * 8192, 8192),
             t.Gm<uint8_t>(0)[((t[1] != 0 ? 0 : GetBlockIdx() * t[0]) + i) * 8192 + t[2]], 8192);
  }
}

CASE(cores_wait_more_than_needed) {
  Duplicate(t.B(), 1.0F, 8);
  PipeBarrier<PIPE_V>();  // needed
  Adds(t.Out(), t.B(), 1.0F, 8);
  PipeBarrier<PIPE_V>();  // spare
  Fence<HardEvent::MTE2_V>();  // spare
  Fence<HardEvent::V_MTE3>();  // needed
  const Event<HardEvent::MTE3_V> stored;
  stored.Set();
  DataCopy(t.Gm(2), t.Out(), 8);
  stored.Wait();  // pairs
}

}  // namespace hans_npu::testing
