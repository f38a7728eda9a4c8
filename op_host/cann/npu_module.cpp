// hans_npu._npu: starts kernels on NPU tensors, in order with torch_npu's own operators.
#include <c10/core/DeviceGuard.h>
#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>
#include <torch/version.h>

#include <atomic>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "op_host/cann/call.h"
#include "op_host/cann/device.h"
#include "op_host/cann/library.h"
#include "torch_npu/csrc/core/npu/NPUFormat.h"
#include "torch_npu/csrc/core/npu/NPUStream.h"
#include "torch_npu/csrc/framework/OpCommand.h"

namespace hans_npu::cann {
namespace {

using Buffers = std::vector<std::optional<at::Tensor>>;

// Keeps tensors alive while their launch waits in the task queue. The queue's thread must not drop
// them itself: freeing host-mapped memory waits for the queue, and freeing any tensor may want the
// GIL. So it only says that it is done, and they are dropped under the GIL, which guards the list.
class Waiting {
 public:
  using Done = std::shared_ptr<std::atomic<bool>>;

  static void Hold(Buffers buffers, Done done) {
    Launches().emplace_back(std::move(buffers), std::move(done));
    Sweep(nullptr);
  }

  static void Release(const Done& done) {
    *done = true;
    // If Python's short list of pending calls is full, the next launch sweeps.
    if (Py_IsInitialized() != 0) Py_AddPendingCall(&Sweep, nullptr);
  }

 private:
  using List = std::list<std::pair<Buffers, Done>>;

  static List& Launches() {
    static List& launches = *new List;  // Never destroyed: torch_npu may have shut down by then.
    return launches;
  }

  static int Sweep(void* /*unused*/) {
    List finished;  // Freeing can release the GIL, so it waits until the walk is over.
    for (auto next = Launches().begin(); next != Launches().end();) {
      const auto launch = next++;
      if (*launch->second) finished.splice(finished.end(), Launches(), launch);
    }
    return 0;
  }
};

c10::Device Npu(int index) {
  return {c10::DeviceType::PrivateUse1, static_cast<c10::DeviceIndex>(index)};
}

// Without `false`, asking for the stream would wait for the task queue to empty.
void* CurrentStream() { return c10_npu::getCurrentNPUStream().stream(false); }

// These formats only name the axes of row-major data. The others, such as FRACTAL_NZ, reorder it.
bool IsPlain(const at::Tensor& tensor) {
  switch (at_npu::native::get_npu_format(tensor)) {
    case ACL_FORMAT_ND:
    case ACL_FORMAT_NCHW:
    case ACL_FORMAT_NHWC:
    case ACL_FORMAT_NCDHW:
      return true;
    default:
      return false;
  }
}

at::Tensor Plain(const at::Tensor& tensor) {
  if (IsPlain(tensor)) return tensor;
  const c10::DeviceGuard guard(tensor.device());
  return at_npu::native::npu_format_cast(tensor, ACL_FORMAT_ND);
}

// Host-mapped tensors (torch_npu.empty_with_swapped_memory) pass too: theirs is a device address.
uint8_t* Address(const std::string& kernel, const at::Tensor& tensor, c10::Device device) {
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument(kernel + " was given a tensor " + why);
  };
  if (tensor.device() != device) refuse("on " + tensor.device().str() + ", not " + device.str());
  if (!tensor.is_contiguous()) refuse("that is not contiguous");
  if (!IsPlain(tensor)) {
    refuse("in a private format; convert it with torch_npu.npu_format_cast(tensor, 2)");
  }
  return static_cast<uint8_t*>(tensor.data_ptr());
}

void Launch(int index, const std::string& kernel, uint32_t blocks, const std::string& plan,
            Buffers buffers) {
  const auto done = std::make_shared<std::atomic<bool>>(false);
  {
    const py::gil_scoped_release release;  // Joining a full queue blocks.
    const c10::DeviceGuard guard(Npu(index));
    Call call{kernel, blocks, CurrentStream(), {}, plan};
    for (const auto& buffer : buffers) {
      call.buffers.push_back(buffer ? Address(kernel, *buffer, Npu(index)) : nullptr);
    }
    call.Check();  // Here, since a failure in the queue ends the process's use of the device.
    at_npu::native::OpCommand::RunOpApiV2(kernel, [call = std::move(call), done] {
      const int status = StartOnDevice(call);
      Waiting::Release(done);
      return status;
    });
  }
  Waiting::Hold(std::move(buffers), done);
}

std::pair<uint32_t, uint32_t> VectorAndCubeCores(int index) {
  const c10::DeviceGuard guard(Npu(index));
  const Cores cores = CoresOf(index, CurrentStream());
  return {cores.vector, cores.cube};
}

}  // namespace
}  // namespace hans_npu::cann

PYBIND11_MODULE(_npu, module) {
  namespace cann = hans_npu::cann;
  module.attr("torch_version") =
      std::to_string(TORCH_VERSION_MAJOR) + "." + std::to_string(TORCH_VERSION_MINOR);
  module.def("soc_name", &cann::SocName);
  module.def("saturates", &cann::Saturates);
  module.def("open_kernels", &cann::OpenKernels);
  module.def("is_mixed", &HansNpuIsMixed);
  module.def("cores", &cann::VectorAndCubeCores);
  module.def("plain", &cann::Plain);
  module.def("launch", &cann::Launch);
}
