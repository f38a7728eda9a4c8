#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hans_npu/integer.h"
#include "op_host/bindings/bindings.h"

HANS_NPU_BINDINGS(Memory) {
  module.def("advise_huge_pages", [](hans_npu::Bytes bytes) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t skipped = -reinterpret_cast<uintptr_t>(bytes.data) % page;
    if (bytes.size <= skipped) return;
    // Only advice: a system without huge pages refuses it, and the memory works as before.
    madvise(bytes.data + skipped, hans_npu::RoundDown(bytes.size - skipped, page), MADV_HUGEPAGE);
  });
  // malloc keeps resident whatever was freed below a block that is still in use.
  module.def(
      "return_free_memory", [] { malloc_trim(0); }, hans_npu::WithoutGil());
}
