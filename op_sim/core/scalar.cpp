// The scalar unit: single values in UB and global memory, and the core's identity.
#include "op_sim/api/scalar.h"

#include "op_sim/api/sync.h"
#include "op_sim/core/cost.h"
#include "op_sim/core/machine.h"
#include "op_sim/core/numbers.h"

#ifdef __ELF__
// The linker defines these for each section that exists.
#define HANS_NPU_SECTION(kind)                                                              \
  extern "C" [[gnu::weak, gnu::visibility("hidden")]] const char __start_hans_npu_##kind[], \
      __stop_hans_npu_##kind[]
HANS_NPU_SECTION(vector);
HANS_NPU_SECTION(mix_0_1);
HANS_NPU_SECTION(mix_1_2);
HANS_NPU_SECTION(cube);
#define HANS_NPU_IS_IN(kind, entry)                                   \
  ((entry) >= reinterpret_cast<uintptr_t>(__start_hans_npu_##kind) && \
   (entry) < reinterpret_cast<uintptr_t>(__stop_hans_npu_##kind))
#else
#define HANS_NPU_IS_IN(kind, entry) ((entry) == 0)
#endif

namespace hans_npu::sim {
namespace {

GlobalMemory::Place LocateScalar(const Instruction& op, const Global& at) {
  const uint32_t bytes = BytesOf(at.type);
  const GlobalMemory::Place place = op.core().machine().memory.Locate(op, at, 0, bytes);
  if (place.address % bytes != 0) {
    op.Fail(Fault::kAlignment, "%s is not a multiple of %u",
            op.core().machine().memory.NameOf(place.address).data(), bytes);
  }
  return place;
}

}  // namespace

uint16_t HalfBits(float value) { return Narrowed<half>(value).bits; }
float HalfValue(uint16_t bits) { return Widened(FromRawBits<half>(bits)); }

void EnterKernel(uintptr_t entry) {
  KernelKind kind = KernelKind::kUnknown;
  if (HANS_NPU_IS_IN(vector, entry)) kind = KernelKind::kVector;
  if (HANS_NPU_IS_IN(cube, entry)) kind = KernelKind::kCube;
  if (HANS_NPU_IS_IN(mix_0_1, entry)) kind = KernelKind::kMeetingVectors;
  if (HANS_NPU_IS_IN(mix_1_2, entry)) kind = KernelKind::kMixed;
  Core::Current().machine().Enter(Core::Current(), kind);
}

bool OnCubeCore() { return Core::Current().kind == Core::kCube; }

uint64_t ReadScalar(const Local& at, Site site) {
  Instruction op("GetValue", PIPE_S, site);
  const uint32_t bytes = BytesOf(at.type);
  op.RequirePlace("the element", at, Memory::kUb, std::max(bytes, 1U));
  const Span span = op.Read(at, 0, bytes);
  if (!AllDefined(span, bytes)) {
    const Stamp origin = op.core().LastWriteOf(span.undefined);
    op.Object(Fault::kUndefined, "reads an undefined value %s%s",
              origin == 0 ? "that nothing has written" : "from ",
              origin == 0 ? "" : op.core().machine().journal.Describe(origin).data());
  }
  uint64_t bits = 0;
  std::memcpy(&bits, span.data, bytes);
  op.Retire(cost::kScalarUbRead);
  return bits;
}

void WriteScalar(const Local& at, uint64_t bits, Site site) {
  Instruction op("SetValue", PIPE_S, site);
  const uint32_t bytes = BytesOf(at.type);
  op.RequirePlace("the element", at, Memory::kUb, std::max(bytes, 1U));
  const Span span = op.Write(at, 0, bytes);
  Zero(span, bytes);
  std::memcpy(span.data, &bits, bytes);
  op.Retire(cost::kScalarUbWrite);
}

uint64_t ReadScalar(const Global& at, Site site) {
  Instruction op("GetValue", PIPE_S, site);
  const uint32_t bytes = BytesOf(at.type);
  const GlobalMemory::Place place = LocateScalar(op, at);
  const bool hit = op.core().cache.Read(op, place.address, bytes);
  uint64_t bits = 0;
  uint8_t undefined[sizeof(bits)];
  const Span value{reinterpret_cast<uint8_t*>(&bits), undefined};
  op.core().machine().memory.Read(value, place, bytes);
  if (!AllDefined(value, bytes)) {
    op.Object(Fault::kUndefined, "reads an undefined value at %s",
              op.core().machine().memory.NameOf(place.address).data());
  }
  op.core().machine().report.bytes_read += bytes;
  op.Retire(hit ? cost::kScalarCacheHit : op.core().machine().rates.memory_latency);
  return bits;
}

void WriteScalar(const Global& at, uint64_t bits, Site site) {
  Instruction op("SetValue", PIPE_S, site);
  const uint32_t bytes = BytesOf(at.type);
  const GlobalMemory::Place place = LocateScalar(op, at);
  const bool hit = op.core().cache.Write(op, place.address);
  const uint8_t undefined[sizeof(uint64_t)] = {};
  op.core().machine().memory.WriteShadow(op, undefined, place.address, bytes, true);
  std::memcpy(place.data, &bits, bytes);
  op.core().machine().report.bytes_written += bytes;
  op.Retire(hit ? cost::kScalarCacheHit : op.core().machine().rates.memory_latency);
}

void CleanCache(const Global& at, bool entire, Site site) {
  Instruction op("DataCacheCleanAndInvalid", PIPE_S, site);
  const uint64_t begin = entire ? 0 : op.core().machine().memory.Locate(op, at, 0, 1).address;
  op.core().cache.Clean(op, begin, entire ? ~uint64_t{0} : begin + 1);
  op.Retire(cost::kScalarCacheHit);
}

void WaitForCache(Site site) {
  Instruction op("DataSyncBarrier", PIPE_S, site);
  op.core().cache.FinishCleaning();
  op.Retire(op.core().machine().rates.memory_latency);
}

}  // namespace hans_npu::sim

namespace AscendC {

int64_t GetBlockIdx() {
  const sim::Core& core = sim::Core::Current();
  return core.machine().BlockIndexOf(core.index);
}

int64_t GetBlockNum() { return sim::Core::Current().machine().blocks; }
int64_t GetSubBlockIdx() { return GetBlockIdx() % GetSubBlockNum(); }

int64_t GetSubBlockNum() {
  const bool is_mixed = sim::Core::Current().machine().kind() == sim::KernelKind::kMixed;
  return is_mixed && !sim::OnCubeCore() ? hans_npu::kVectorsPerCube : 1;
}

// Waits are timed only after the launch, so this counts the scalar pipe's own work.
int64_t GetSystemCycle() {
  const sim::Core& core = sim::Core::Current();
  return static_cast<int64_t>(core.pipes.time().busy[PIPE_S] /
                              core.machine().rates.cycles_per_second *
                              sim::cost::kSystemTicksPerSecond);
}

void InitSocState() { sim::Core::Current().registers = {}; }

void Trap(sim::Site site) {
  sim::Instruction("Trap", PIPE_S, site).Fail(sim::Fault::kTrap, "the kernel stopped itself");
}

}  // namespace AscendC
