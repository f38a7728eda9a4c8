// Scalar C++ in a kernel runs natively, where a division by zero, an array overrun or a loop
// without end would take the process with it. The build has the compiler instrument kernels, and
// these stand in for the sanitizers' runtime.
#ifdef HANS_NPU_CHECK_SCALAR_CODE
#include <cstdlib>

#include "op_sim/core/core.h"

namespace hans_npu::sim {
namespace {

constexpr uint64_t kMaxScalarSteps = uint64_t{1} << 26;
constexpr intptr_t kMaxStackBytes = intptr_t{256} * 1024;

[[noreturn]] void Stop(const Site& site, Fault fault, const char* detail) {
  Core* core = Core::CurrentOrNull();
  if (core == nullptr) std::abort();
  core->Fail(fault, core->NextStamp("scalar code", PIPE_S, site), "%s", detail);
}

}  // namespace

// Called at each basic block. It has no line to give, so it names the last call before.
extern "C" void __sanitizer_cov_trace_pc() {
  Core* core = Core::CurrentOrNull();
  if (core == nullptr) return;
  const auto depth = static_cast<intptr_t>(core->stack_top -
                                           reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
  if (++core->scalar_steps <= kMaxScalarSteps && depth <= kMaxStackBytes) return;
  const Stamp last = core->Latest() != 0
                         ? core->Latest()
                         : core->NextStamp("scalar code", PIPE_S, Site("the kernel's start", 0));
  if (depth > kMaxStackBytes)
    core->Fail(Fault::kOverrun, last, "the scalar code after it overflows the stack");
  core->Fail(Fault::kDeadlock, last, "the scalar code after it never ends");
}

// The record that the compiler passes starts with a file and a line, as Site does.
extern "C" [[noreturn]] void __ubsan_handle_divrem_overflow_abort(void* record, void*, void*) {
  Stop(*static_cast<const Site*>(record), Fault::kArgument, "divides by zero");
}

extern "C" [[noreturn]] void __ubsan_handle_out_of_bounds_abort(void* record, void*) {
  Stop(*static_cast<const Site*>(record), Fault::kOverrun, "indexes past the end of an array");
}

}  // namespace hans_npu::sim
#endif
