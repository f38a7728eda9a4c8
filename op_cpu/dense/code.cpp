#include "op_cpu/dense/code.h"

#include "hans_npu/errors.h"

namespace hans_npu::cpu::dense {

Code::Code(const Layout& layout, const uint8_t* from, uint64_t limit) : layout(layout) {
  ParseTable(from, limit, layout, table);
  if (table.bytes > limit) throw CorruptData("the dense stream is truncated within its table");
  bytes.assign(from, from + table.bytes);
  if (HasOffsets(layout.arrangement)) {
    offsets = Offsets(layout.arrangement, &bytes[table.offsets_at], table.period);
  }
}

}  // namespace hans_npu::cpu::dense
