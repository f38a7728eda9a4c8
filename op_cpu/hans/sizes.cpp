#include "op_cpu/hans/sizes.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "hans_npu/hans_format.h"

namespace hans_npu::cpu::hans {

using namespace hans_npu::hans;
using std::to_string;

namespace {

void RequireBytes(const char* name, uint64_t held, uint64_t needed, const char* purpose) {
  if (held >= needed) return;
  throw std::invalid_argument(std::string(name) + " needs at least " + to_string(needed) +
                              " bytes " + purpose + ", but has " + to_string(held));
}

void RequireHeaderFits(uint64_t values, uint32_t cores) {
  if (FitsHeader(values, cores)) return;
  throw std::invalid_argument(to_string(values) +
                              " values are too many for cores=" + to_string(cores) +
                              ": the header counts each core's bytes in 31 bits");
}

}  // namespace

Sizes WorstCaseSizes(uint64_t values, uint32_t item_bytes, bool reshuff,
                     std::optional<uint32_t> vector_cores, std::optional<uint64_t> fixed_bytes) {
  const uint32_t most = StreamCores(values, vector_cores.value_or(kMaxCores));
  const uint32_t fewest = vector_cores ? most : 1;
  RequireHeaderFits(values, most);

  Sizes sizes{MantissaBytes(values, item_bytes), 0, 0};
  if (fixed_bytes) {
    CheckSplit(values, most, reshuff, *fixed_bytes);
    sizes.fixed = *fixed_bytes;
  } else {
    for (uint32_t cores = fewest; cores <= most; ++cores) {
      sizes.fixed = std::max(sizes.fixed, RoundUp(FixedBytes(values, cores, reshuff), item_bytes));
    }
  }
  for (uint32_t cores = fewest; cores <= most; ++cores) {
    const uint64_t room = Room(values, cores, sizes.fixed, reshuff);
    sizes.var = std::max(sizes.var, MaxVarBytes(values, cores, room));
  }
  return sizes;
}

void CheckSizes(uint64_t values, uint32_t item_bytes, uint64_t mantissa_bytes,
                uint64_t fixed_bytes) {
  RequireBytes("mantissa", mantissa_bytes, MantissaBytes(values, item_bytes),
               "for the low bytes of the values, padded to a multiple of 64");
  RequireBytes("fixed", fixed_bytes, kHeaderBytes, "for the header");
}

uint32_t CheckSplit(uint64_t values, uint32_t vector_cores, bool reshuff, uint64_t fixed_bytes) {
  const uint32_t cores = StreamCores(values, vector_cores);
  RequireHeaderFits(values, cores);
  RequireBytes("fixed", fixed_bytes, reshuff ? FixedBytes(values, cores, true) : kHeaderBytes,
               reshuff ? "with reshuff" : "for the header");
  return cores;
}

}  // namespace hans_npu::cpu::hans
