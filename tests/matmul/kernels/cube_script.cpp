// Runs a short list of cube instructions and loaders that a test wrote: see cube_script.py.
#include "kernel_operator.h"
#include "op_host/launch/registry.h"
#include "op_kernel/common/dma.h"
#include "op_kernel/matmul/a2/loaders.h"
#include "op_sim/core/instruction.h"

namespace {

using AscendC::LocalTensor;
using AscendC::TPosition;
using hans_npu::GlobalAt;
using hans_npu::Layout;

enum Verb : int64_t {
  kEnd,
  kPoke,
  kPeek,
  kNd2Nz,
  kLoadData,
  kLoadDataFromGlobal,
  kLoadDataWithTranspose,
  kMmad,
  kFixpipe,
  kFixpipeNz,
  kLoadVector,
  kLoadVectorTransposed,
  kLoadAFromNz,
  kLoadAFromZn,
  kLoadBFromNz,
  kLoadBFromZn,
};
enum Element : int64_t { kInt8, kFloat16, kBfloat16, kFloat32 };

struct Place {
  int64_t memory;  // An index into Machine::memories, or past it for global memory.
  int64_t offset;  // In bytes.
};

struct Step {
  Verb verb;
  Element element;
  Place to;
  Place from;
  int64_t fields[10];
  int64_t drains;  // Whether every pipe is drained afterwards.
};

struct Script {
  Step steps[32];
};

struct Machine {
  GM_ADDR input;
  GM_ADDR output;
  LocalTensor<uint8_t> memories[4];

  template <typename T>
  LocalTensor<T> At(const Place& place) const {
    return memories[place.memory][place.offset].ReinterpretCast<T>();
  }
};

// No real instruction shows L0A or L0B, so these two reach past the API.
void Poke(const Machine& machine, const Step& step) {
  hans_npu::sim::Instruction op("Poke", PIPE_MTE2, hans_npu::sim::Site());
  op.Load(op.Write(machine.At<uint8_t>(step.to).handle, 0, step.fields[0]),
          GlobalAt<uint8_t>(machine.input).handle, step.from.offset, step.fields[0]);
  op.Retire(0);
}

void Peek(const Machine& machine, const Step& step) {
  hans_npu::sim::Instruction op("Peek", PIPE_FIX, hans_npu::sim::Site());
  op.Store(GlobalAt<uint8_t>(machine.output).handle, step.to.offset,
           op.Read(machine.At<uint8_t>(step.from).handle, 0, step.fields[0]), step.fields[0]);
  op.Retire(0);
}

template <typename T>
void RunLoader(const Machine& machine, const Step& step) {
  const int64_t* f = step.fields;
  const LocalTensor<T> to = machine.At<T>(step.to);
  const LocalTensor<T> from = machine.At<T>(step.from);
  const hans_npu::Strides from_strides{static_cast<uint32_t>(f[2]), static_cast<uint32_t>(f[3])};
  const hans_npu::Strides to_strides{static_cast<uint32_t>(f[4]), static_cast<uint32_t>(f[5])};
  const auto tile = [&](auto load) { load(to, from, f[0], f[1], from_strides, to_strides); };
  if (step.verb == kLoadVector) hans_npu::LoadVector(to, from, f[0], f[1], f[2]);
  if (step.verb == kLoadAFromNz) tile(hans_npu::LoadA<Layout::kNz, T>);
  if (step.verb == kLoadBFromZn) tile(hans_npu::LoadB<Layout::kZn, T>);
  if constexpr (sizeof(T) <= 2) {
    if (step.verb == kLoadAFromZn) tile(hans_npu::LoadA<Layout::kZn, T>);
    if (step.verb == kLoadBFromNz) tile(hans_npu::LoadB<Layout::kNz, T>);
  }
  if constexpr (sizeof(T) == 2) {
    if (step.verb == kLoadVectorTransposed) hans_npu::LoadVector<true>(to, from, f[0], f[1], f[2]);
  }
}

// Fixpipe stores Sum as Result.
template <typename T, typename Sum, typename Result>
void RunStep(const Machine& machine, const Step& step) {
  const int64_t* f = step.fields;
  const auto input = GlobalAt<T>(machine.input + step.from.offset);
  const auto output = GlobalAt<Result>(machine.output + step.to.offset);
  const AscendC::LoadData2DParams load{f[0], f[1], f[2], f[3], f[4], f[5] != 0, f[6]};
  const AscendC::FixpipeParamsV220 store{
      f[0], f[1], f[2], f[3], f[4] != 0, static_cast<QuantMode_t>(f[5]), 0, f[6], f[7], f[8], f[9]};
  switch (step.verb) {
    case kPoke:
      return Poke(machine, step);
    case kPeek:
      return Peek(machine, step);
    case kNd2Nz:
      return AscendC::DataCopy(
          machine.At<T>(step.to), input,
          AscendC::Nd2NzParams{f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7]});
    case kLoadData:
      return AscendC::LoadData(machine.At<T>(step.to), machine.At<T>(step.from), load);
    case kLoadDataFromGlobal:
      return AscendC::LoadData(machine.At<T>(step.to), input, load);
    case kLoadDataWithTranspose:
      return AscendC::LoadDataWithTranspose(machine.At<T>(step.to), machine.At<T>(step.from),
                                            {f[0], f[1], f[2], f[3], f[4], f[5]});
    case kMmad:
      return AscendC::Mmad(machine.At<Sum>(step.to), machine.At<T>(step.from),
                           machine.At<T>({2, 0}),
                           {f[0], f[1], f[2], f[3], false, f[4] != 0, f[5] != 0});
    case kFixpipe:
      return AscendC::Fixpipe(output, machine.At<Sum>(step.from), store);
    case kFixpipeNz:
      return AscendC::Fixpipe<Result, Sum, AscendC::CFG_NZ>(output, machine.At<Sum>(step.from),
                                                            store);
    default:
      return RunLoader<T>(machine, step);
  }
}

}  // namespace

__global__ __cube__ void cube_script(GM_ADDR input, GM_ADDR output, Script script) {
  namespace a2 = hans_npu::a2;
  AscendC::TPipe pipe;
  AscendC::TBuf<TPosition::A1> l1;
  AscendC::TBuf<TPosition::A2> l0a;
  AscendC::TBuf<TPosition::B2> l0b;
  AscendC::TBuf<TPosition::CO1> l0c;
  pipe.InitBuffer(l1, a2::kL1Bytes);
  pipe.InitBuffer(l0a, a2::kL0ABytes);
  pipe.InitBuffer(l0b, a2::kL0BBytes);
  pipe.InitBuffer(l0c, a2::kL0CBytes);
  const Machine machine{
      input,
      output,
      {l1.Get<uint8_t>(), l0a.Get<uint8_t>(), l0b.Get<uint8_t>(), l0c.Get<uint8_t>()}};
  for (const Step& step : script.steps) {
    if (step.verb == kEnd) break;
    if (step.element == kInt8) RunStep<int8_t, int32_t, int32_t>(machine, step);
    if (step.element == kFloat16) RunStep<half, float, half>(machine, step);
    if (step.element == kBfloat16) RunStep<bfloat16_t, float, bfloat16_t>(machine, step);
    if (step.element == kFloat32) RunStep<float, float, float>(machine, step);
    if (step.drains != 0) AscendC::PipeBarrier<PIPE_ALL>();
  }
}

HANS_NPU_REGISTER_KERNEL(cube_script);
