#include "op_cpu/repeat/shuffle.h"

#include "op_cpu/vector/vector.h"

HANS_NPU_PATH_BEGIN
namespace hans_npu::cpu::repeat::HANS_NPU_PATH {
namespace {

using namespace vector::HANS_NPU_PATH;

template <bool kStreaming>
void RunAll(const Program& program, const uint8_t* from, uint8_t* run_to, size_t runs) {
  constexpr size_t kParts = kLineBytes / kLanes;
  const Shuffle* const begin = program.shuffles.data();
  const Shuffle* const end = begin + program.shuffles.size();
  const size_t bytes_in = program.bytes_in;
  const size_t bytes_out = program.bytes_out;
  for (; runs > 0; --runs, from += bytes_in, run_to += bytes_out) {
    uint8_t* to = run_to;
    for (const Shuffle* shuffle = begin; shuffle != end; to += kLineBytes) {
      __builtin_prefetch(from + shuffle->from + kAheadBytes);
      U8 line[kParts] = {};
      do {
        for (size_t part = 0; part < kParts; ++part) {
          line[part] |= Lookup16(from + shuffle->from, Load(shuffle->sources + part * kLanes));
        }
      } while (!shuffle++->ends_line);
      if (!kStreaming) PrefetchOutput(to);
      for (size_t part = 0; part < kParts; ++part) Put(to + part * kLanes, line[part], kStreaming);
    }
  }
}

}  // namespace

void Run(const Program& program, const uint8_t* from, uint8_t* to, size_t runs, bool streaming) {
  (streaming ? RunAll<true> : RunAll<false>)(program, from, to, runs);
}

}  // namespace hans_npu::cpu::repeat::HANS_NPU_PATH
HANS_NPU_PATH_END
