// hans_npu._emulator: runs kernels on CPU tensors in CANN's `cpu` and `sim` run modes. torch_npu
// has no device there, and kernels reach only memory from aclrtMalloc, so buffers are copied.
// The debugger has only the runtime calls of asc-tools' cpudebug/src/acl_stub/ascendc_acl_stub.cpp.
#include <acl/acl.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "op_host/bindings/bindings.h"
#include "op_host/cann/acl_status.h"
#include "op_host/cann/call.h"

namespace hans_npu::cann {
namespace {

using Memory = std::unique_ptr<void, decltype(&aclrtFree)>;
using Stream = std::unique_ptr<void, decltype(&aclrtDestroyStream)>;

Stream OpenStream() {
  static const aclError started = aclInit(nullptr);
  if (started != ACL_ERROR_REPEAT_INITIALIZE) Require(started, "start");
  Require(aclrtSetDevice(0), "open its emulated device");
  aclrtStream stream = nullptr;
  Require(aclrtCreateStream(&stream), "create a stream");
  return {stream, &aclrtDestroyStream};
}

Memory CopyIn(const std::optional<Bytes>& host) {
  if (!host || host->size == 0) return {nullptr, &aclrtFree};
  void* address = nullptr;
  Require(aclrtMalloc(&address, host->size, ACL_MEM_MALLOC_HUGE_FIRST), "allocate a buffer");
  Memory memory(address, &aclrtFree);
  Require(aclrtMemcpy(address, host->size, host->data, host->size, ACL_MEMCPY_HOST_TO_DEVICE),
          "copy a buffer in");
  return memory;
}

// An input may be mapped read-only, so a buffer is written only if the kernel changed it.
void CopyOut(const Bytes& host, const Memory& memory) {
  std::vector<uint8_t> after(host.size);
  Require(aclrtMemcpy(after.data(), host.size, memory.get(), host.size, ACL_MEMCPY_DEVICE_TO_HOST),
          "copy a buffer out");
  if (!std::equal(after.begin(), after.end(), host.data)) {
    std::copy(after.begin(), after.end(), host.data);
  }
}

// Where a mixed kernel's cores keep their flags.
#ifdef HANS_NPU_CPU_DEBUGGER
// The debugger has no such address: it uses zeroed memory (asc-tools: cpudebug/include/kern_fwk.h).
void* FlagBase(std::vector<Memory>& kept) {
  std::vector<uint8_t> zeros(size_t{64} << 10);
  return kept.emplace_back(CopyIn(Bytes{zeros.data(), zeros.size()})).get();
}
#else
void* FlagBase(std::vector<Memory>& /*kept*/) {
  void* flags = nullptr;
  Require(aclrtGetHardwareSyncAddr(&flags), "find the cores' flags");
  return flags;
}
#endif

void Launch(const std::string& kernel, uint32_t blocks, const std::string& plan,
            const std::vector<std::optional<Bytes>>& buffers) {
  const Stream stream = OpenStream();
  Call call{kernel, blocks, stream.get(), {}, plan};
  std::vector<Memory> memories;
  for (const auto& buffer : buffers) {
    memories.push_back(CopyIn(buffer));
    call.buffers.push_back(static_cast<uint8_t*>(memories.back().get()));
  }
  if (call.IsMixed() && HANS_NPU_ARCH == 2201)
    call.flag_base = reinterpret_cast<uintptr_t>(FlagBase(memories));
  if (const char* failure = call.Start()) throw std::runtime_error(failure);
  Require(aclrtSynchronizeStream(stream.get()), "finish " + kernel);
  for (size_t index = 0; index < buffers.size(); ++index) {
    const auto& buffer = buffers[index];
    if (buffer && memories[index]) CopyOut(*buffer, memories[index]);
  }
}

}  // namespace
}  // namespace hans_npu::cann

PYBIND11_MODULE(_emulator, module) {
  module.attr("run_mode") = HANS_NPU_RUN_MODE;
  module.attr("arch") = HANS_NPU_ARCH;
  module.def("is_mixed", &HansNpuIsMixed);
  module.def("launch", &hans_npu::cann::Launch);
}
