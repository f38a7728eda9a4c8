// Register calls and copies, one to a case. Region A holds x, and B holds y and then a mask's bits.
#include "tests/simulator/kernels/a950/registers.h"

namespace hans_npu::testing {
namespace {

constexpr uint32_t kMaskAt = 512;

template <typename T>
struct Lanes {
  static constexpr uint32_t kCount = GetVecLen() / sizeof(T);

  explicit Lanes(const Bench& t) : in(At<T>(t, kA)), out(At<T>(t, kOut)) {
    LoadAlign(x, in);
    LoadAlign(y, At<T>(t, kB));
    LoadAlign(mask, At<uint8_t>(t, kB) + kMaskAt);
  }
  // Results follow each other in the output.
  template <typename U>
  void Put(RegTensor<U>& result) {
    StoreAlign<T, kUpdate>(out, As<T>(result), kCount, all);
  }
  template <typename To, typename From>
  static RegTensor<To>& As(RegTensor<From>& tensor) {
    return static_cast<RegTensor<To>&>(static_cast<sim::reg::Register&>(tensor));
  }

  T* in;
  T* out;
  RegTensor<T> x, y, z;
  MaskReg mask, all = CreateMask<uint8_t>();
};

// Runs body(Lanes<T>) for the type whose code is the first argument.
template <typename... Types, typename Body>
void ForType(const Bench& t, const Body& body) {
  const auto run = [&](auto value) {
    if (t[0] != static_cast<int64_t>(sim::TypeOf<decltype(value)>())) return;
    InFunction([&] {
      Lanes<decltype(value)> lanes(t);
      body(lanes, value);
    });
  };
  (run(Types{}), ...);
}

constexpr CastTrait kUpper{RegLayout::ONE, SatMode::NO_SAT, MaskMergeMode::ZEROING,
                           RoundMode::CAST_RINT};

}  // namespace

// clang-format off
#define LANES_CASE(name, ...) CASE(name) { ForType<__VA_ARGS__>(t, [&](auto& r, auto value) { using T [[maybe_unused]] = decltype(value);
#define END }); }

LANES_CASE(reg_arithmetic, uint8_t, int16_t, int64_t, half, float)
  Add(r.z, r.x, r.y, r.mask), r.Put(r.z);
  Sub(r.z, r.x, r.y, r.mask), r.Put(r.z);
  Max(r.z, r.x, r.y, r.mask), r.Put(r.z);
  Mins(r.z, r.x, 3, r.mask), r.Put(r.z);
  Select(r.z, r.x, r.y, r.mask), r.Put(r.z);
  MaskReg less;
  Compare<T, CMPMODE::LT>(less, r.x, r.y, r.mask), Select(r.z, r.x, r.y, less), r.Put(r.z);
  Move(r.z, r.y), Max<T, MaskMergeMode::MERGING>(r.z, r.x, r.y, r.mask), r.Put(r.z);
  if constexpr (sizeof(T) > 1) Mul(r.z, r.x, r.y, r.mask), r.Put(r.z);
END

LANES_CASE(reg_bits, uint8_t, uint16_t, int16_t, uint32_t)
  auto& amounts = r.template As<std::make_signed_t<T>>(r.y);
  And(r.z, r.x, r.y, r.mask), r.Put(r.z);
  Or(r.z, r.x, r.y, r.mask), r.Put(r.z);
  Xor(r.z, r.x, r.y, r.mask), r.Put(r.z);
  Not(r.z, r.x, r.mask), r.Put(r.z);
  ShiftRights(r.z, r.x, int16_t{1}, r.mask), r.Put(r.z);
  ShiftRight(r.z, r.x, amounts, r.mask), r.Put(r.z);
  if constexpr (std::is_unsigned_v<T>) ShiftLeft(r.z, r.x, amounts, r.mask), r.Put(r.z);
END

LANES_CASE(reg_across_lanes, uint8_t, uint16_t, uint32_t)
  Squeeze(r.z, r.x, r.mask), r.Put(r.z);
  Unsqueeze(r.z, r.mask), r.Put(r.z);
  Gather(r.z, r.x, r.y), r.Put(r.z);
  Duplicate(r.z, r.x, r.mask), r.Put(r.z);
  Arange(r.template As<std::make_signed_t<T>>(r.z), 5), r.Put(r.z);
  Interleave(r.x, r.y, r.x, r.y), r.Put(r.x), r.Put(r.y);
  DeInterleave(r.x, r.y, r.x, r.y), r.Put(r.x), r.Put(r.y);
END

LANES_CASE(reg_widths, int16_t)
  RegTensor<int32_t> wide, high;
  RegTensor<uint8_t> low_bytes, high_bytes;
  RegTensor<float> real;
  MaskReg first_half = CreateMask<uint8_t, MaskPattern::H>();
  UnPack<int32_t, int16_t, HighLowPart::HIGHEST>(wide, r.x), r.Put(wide);
  Pack(low_bytes, r.x), Pack<uint8_t, int16_t, HighLowPart::HIGHEST>(high_bytes, r.y);
  Select(low_bytes, low_bytes, high_bytes, first_half), r.Put(low_bytes);
  Cast<float, int16_t, kUpper>(real, r.x, r.mask), r.Put(real);
  Reduce(wide, r.x, r.mask), r.Put(wide);
  ReduceDataBlock(wide, r.x, r.mask), r.Put(wide);
  Reduce<ReduceType::MAX>(r.z, r.x, r.mask), r.Put(r.z);
  Mull(wide, high, r.template As<int32_t>(r.x), r.template As<int32_t>(r.y), r.all), r.Put(high);
END

LANES_CASE(reg_histograms, uint8_t)
  RegTensor<uint16_t> counts;
  Duplicate(counts, 1);
  Histograms<T, uint16_t, HistogramsBinType::BIN0, HistogramsType::FREQUENCY>(counts, r.x, r.mask), r.Put(counts);
  Duplicate(counts, 0);
  Histograms<T, uint16_t, HistogramsBinType::BIN1, HistogramsType::ACCUMULATE>(counts, r.x, r.mask), r.Put(counts);
END

LANES_CASE(reg_load_modes, uint16_t)
  LoadAlign(r.z, r.in, CreateAddrReg<T>(2, 16, 1, 32)), r.Put(r.z);
  LoadAlign<T, LoadDist::DIST_BRC_B16>(r.z, r.in + 3), r.Put(r.z);
  LoadAlign<T, LoadDist::DIST_US_B16>(r.z, r.in), r.Put(r.z);
  LoadAlign<T, LoadDist::DIST_DS_B16>(r.z, r.in), r.Put(r.z);
  LoadAlign<T, LoadDist::DIST_UNPACK_B8>(r.z, r.in), r.Put(r.z);
  LoadAlign<T, LoadDist::DIST_BLK>(r.z, r.in), r.Put(r.z);
  LoadAlign<T, LoadDist::DIST_E2B_B16>(r.z, r.in + 8), r.Put(r.z);
  LoadAlign<T, DataCopyMode::DATA_BLOCK_COPY>(r.z, r.in, 3, r.all), r.Put(r.z);
  Gather(r.z, r.in, r.y, r.mask), r.Put(r.z);
  Gather(r.z, At<uint8_t>(t, kA), r.y, r.mask), r.Put(r.z);
  LoadAlign<T, LoadDist::DIST_DINTLV_B16>(r.x, r.y, r.in), r.Put(r.x), r.Put(r.y);
END

// Each store has four registers' room.
LANES_CASE(reg_store_modes, uint16_t)
  StoreAlign(r.out, r.x, r.mask);
  StoreAlign<T, StoreDist::DIST_PACK_B16>(r.out + 512, r.x, r.all);
  StoreAlign<T, StoreDist::DIST_INTLV_B16>(r.out + 1024, r.x, r.y, r.mask);
  StoreAlign<T, StoreDist::DIST_FIRST_ELEMENT_B16>(r.out + 1537, r.x, r.mask);
  StoreAlign<T, DataCopyMode::DATA_BLOCK_COPY>(r.out + 2048, r.x, 3, r.all);
  Scatter(r.out + 2560, r.x, r.y, r.all);
  StoreAlign<T, MaskDist::DIST_PACK>(r.out + 3072, r.mask);
END

LANES_CASE(reg_masked_bytes, uint8_t)
  StoreAlign(r.out, r.x, r.mask);
END

// Copies t[2] values from and to value t[1].
LANES_CASE(reg_copy_unaligned, uint32_t)
  UnalignRegForLoad loading;
  UnalignRegForStore storing;
  r.in += t[1], r.out += t[1];
  LoadUnAlignPre(loading, r.in);
  for (int64_t done = 0; done < t[2]; done += r.kCount) {
    LoadUnAlign(r.x, loading, r.in, r.kCount);
    StoreUnAlign(r.out, r.x, storing, r.kCount);
  }
  StoreUnAlignPost(r.out, storing, 0);
END

LANES_CASE(reg_copy_with_a_tail, float)
  uint32_t left = t[1];
  while (left > 0) {
    r.mask = UpdateMask<T>(left);
    LoadAlign<T, kUpdate>(r.x, r.in, r.kCount);
    StoreAlign<T, kUpdate>(r.out, r.x, r.kCount, r.mask);
  }
END
// clang-format on

// Keeps every fourth of 256 floats, and writes their count in bytes after them.
CASE(reg_every_fourth) {
  InFunction([&] {
    Lanes<float> r(t);
    MaskReg fourth = CreateMask<float, MaskPattern::M4>();
    UnalignRegForStore held;
    ClearSpr<SpecialPurposeReg::AR>();
    for (int i = 0; i < 4; ++i) {
      LoadAlign<float, kUpdate>(r.x, r.in, r.kCount);
      Squeeze<float, GatherMaskMode::STORE_REG>(r.z, r.x, fourth);
      StoreUnAlign(r.out, r.z, held);
    }
    StoreUnAlignPost(r.out, held);
  });
  SetFlag<HardEvent::V_S>(0);
  WaitFlag<HardEvent::V_S>(0);
  t.Out().SetValue(64, GetSpr<SpecialPurposeReg::AR>());
}

// Packs three bursts of 5 bytes into UB, twice; then stores the first 15 bytes four times over.
CASE(copy_in_loops) {
  SetLoopModePara({2, 1, 100, 32, 0, 0}, DataCopyMVType::OUT_TO_UB);
  DataCopyPad<uint8_t, PaddingMode::Compact>(t.Fresh<uint8_t>(), t.Gm<uint8_t>(0),
                                             DataCopyExtParams{3, 5, 2, 0, 0}, {});
  ResetLoopModePara(DataCopyMVType::OUT_TO_UB);
  PipeBarrier<PIPE_ALL>();
  SetLoopModePara({4, 2, 0, 15, 32, 60}, DataCopyMVType::UB_TO_OUT);
  DataCopyPad<uint8_t, PaddingMode::Compact>(t.Gm<uint8_t>(1), t.Fresh<uint8_t>(),
                                             DataCopyExtParams{3, 5, 0, 0, 0});
  ResetLoopModePara(DataCopyMVType::UB_TO_OUT);
}

namespace {

// C (32 x 64) = A (32 x 64) B (64 x 64). Each vector core brings one operand, already Nz, into L1.
template <typename T, typename Sum>
void MultiplyThroughL1(const Bench& t) {
  constexpr int64_t kM = 32, kN = 64, kK = 64, kLine = 32 / sizeof(T), kSecond = kM * kK;
  if ASCEND_IS_AIV {
    const bool second = GetSubBlockIdx() == 1;
    const LocalTensor<T> staged(TPosition::VECIN, 0, kK * (second ? kN : kM));
    DataCopy(staged, t.Gm<T>(second), staged.GetSize());
    Fence<HardEvent::MTE2_MTE3>();
    DataCopy(t.L1<T>()[second ? kSecond : 0], staged, staged.GetSize());
    return CrossCoreSetFlag<4, PIPE_MTE3>(0);
  }
  const LocalTensor<T> a(TPosition::A2, 0, kM * kK), b(TPosition::B2, 0, kK * kN);
  const LocalTensor<Sum> c(TPosition::CO1, 0, kM * kN);
  CrossCoreWaitFlag<4, PIPE_MTE1>(0);
  LoadData(a, t.L1<T>(), LoadData2DParamsV2{0, 0, kM / 16, kK / kLine, kM / 16, kM / 16, false, 0});
  CrossCoreWaitFlag<4, PIPE_MTE1>(16);
  LoadData(b, t.L1<T>()[kSecond],
           LoadData2DParamsV2{0, 0, kK / 16, kN / kLine, kK / 16, kN / 16, true, 0});
  Fence<HardEvent::MTE1_M>();
  Mmad(c, a, b, {kM, kN, kK});
  Fence<HardEvent::M_FIX>();
  Fixpipe(t.Gm<Sum>(2), c, {kN, kM, kM, kN});
}

}  // namespace

CASE(mixed_multiply_through_l1) {
  if (t[0] == 1) MultiplyThroughL1<int8_t, int32_t>(t);
  if (t[0] == 2) MultiplyThroughL1<half, float>(t);
  if (t[0] == 4) MultiplyThroughL1<float, float>(t);
}

// GELU as asc-devkit's best practices have it: see ../measured.cpp. Its argument counts values.
CASE(cores_measured_gelu) {
  constexpr int64_t kTile = 8192;
  const int64_t share = t[0] / GetBlockNum();
  InputRing<float> in(LocalTensor<float>(TPosition::VECIN, 0, 2 * kTile), kTile);
  OutputRing<float> out(LocalTensor<float>(TPosition::VECOUT, 8 * kTile, 2 * kTile), kTile);
  for (int64_t at = GetBlockIdx() * share; at < (GetBlockIdx() + 1) * share; at += kTile) {
    DataCopy(in.BeginFill(), t.Gm(0)[at], kTile);
    in.EndFill();
    // NOLINTBEGIN(performance-no-int-to-ptr)
    auto* from = reinterpret_cast<float*>(in.BeginUse().GetPhyAddr());
    auto* to = reinterpret_cast<float*>(out.BeginFill().GetPhyAddr());
    // NOLINTEND(performance-no-int-to-ptr)
    InFunction([&] {
      RegTensor<float> x, y;
      for (uint32_t left = kTile; left > 0;) {  // NOLINT: UpdateMask lowers it.
        MaskReg mask = UpdateMask<float>(left);
        LoadAlign<float, kUpdate>(x, from, 64);
        Mul(y, x, x, mask), Mul(y, y, x, mask), Muls(y, y, 0.044715F, mask), Add(y, x, y, mask);
        Muls(y, y, -1.595769F, mask), Exp(y, y, mask), Adds(y, y, 1.0F, mask), Div(y, x, y, mask);
        StoreAlign<float, kUpdate>(to, y, 64, mask);
      }
    });
    in.EndUse();
    out.EndFill();
    DataCopy(t.Gm(2)[at], out.BeginUse(), kTile);
    out.EndUse();
  }
}

}  // namespace hans_npu::testing
