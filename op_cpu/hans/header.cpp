#include "op_cpu/hans/header.h"

#include <limits>
#include <string>

#include "hans_npu/errors.h"

namespace hans_npu::cpu::hans {

using namespace hans_npu::hans;
using std::to_string;

namespace {

Header Copy(Bytes fixed) {
  if (fixed.size < kHeaderBytes) throw CorruptData("fixed is shorter than a HANS header");
  return LoadUnaligned<Header>(fixed.data);
}

uint64_t SumOverCores(const Header& header, uint32_t first_word) {
  return SumBefore(header, first_word, header[kCoresWord]);
}

void Check(const Header& header, uint64_t values, uint64_t fixed_bytes, uint64_t var_bytes,
           bool reshuff) {
  switch (CheckHeader(header, values, fixed_bytes, var_bytes, reshuff)) {
    case HeaderFault::kNone:
      return;
    case HeaderFault::kCores:
      throw CorruptData("fixed holds no HANS stream of " + to_string(values) +
                        " values: its header gives " + to_string(header[kCoresWord]) + " cores");
    case HeaderFault::kMagic:
      throw CorruptData("fixed holds no HANS stream: its magic number is wrong");
    case HeaderFault::kOverflow:
      throw CorruptData("the HANS stream is marked as incomplete: its encoder ran out of var");
    case HeaderFault::kGroups:
      throw CorruptData("the HANS stream holds " + to_string(header[kGroupsWord]) +
                        " groups of 64 values, but " + to_string(values) + " values make " +
                        to_string(Groups(values)));
    case HeaderFault::kSpilled:
      throw CorruptData("damaged HANS header: the counts of spilled symbols do not add up");
    case HeaderFault::kPayload:
      throw CorruptData("damaged HANS header: a payload has an impossible size");
    case HeaderFault::kFixed:
      throw CorruptData("the HANS payloads do not fit in the " + to_string(fixed_bytes) +
                        " bytes of fixed" +
                        (reshuff ? "" : "; without reshuff, fixed must keep its original size"));
    case HeaderFault::kVar:
      throw CorruptData("the HANS stream has " + to_string(SumOverCores(header, kSpilledWord)) +
                        " bytes in var, but var has only " + to_string(var_bytes));
  }
}

}  // namespace

Header ReadHeader(Bytes fixed, uint64_t var_bytes, uint64_t values, bool reshuff) {
  const Header header = Copy(fixed);
  Check(header, values, fixed.size, var_bytes, reshuff);
  return header;
}

std::pair<uint64_t, uint64_t> UsedBytes(Bytes header) {
  constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();
  const Header words = Copy(header);
  Check(words, uint64_t{words[kGroupsWord]} * kGroupValues, kUnlimited, kUnlimited, true);
  return {kHeaderBytes + SumOverCores(words, kPayloadBytesWord), SumOverCores(words, kSpilledWord)};
}

}  // namespace hans_npu::cpu::hans
