// Scalar C++ in a kernel runs natively, where dividing by zero or overrunning an array would take
// the process down. The build has the compiler check both, and call these in place of UBSan's
// runtime.
#ifdef HANS_NPU_CHECK_SCALAR_CODE
#include <cstdlib>

#include "op_sim/core/core.h"

namespace hans_npu::sim {
namespace {

[[noreturn]] void Stop(const Site& site, Fault fault, const char* detail) {
  Core* core = Core::CurrentOrNull();
  if (core == nullptr) std::abort();
  core->Fail(fault, core->NextStamp("scalar code", PIPE_S, site), "%s", detail);
}

}  // namespace

// The record that the compiler passes starts with a file and a line, as Site does.
extern "C" [[noreturn]] void __ubsan_handle_divrem_overflow_abort(void* record, void*, void*) {
  Stop(*static_cast<const Site*>(record), Fault::kArgument, "divides by zero");
}

extern "C" [[noreturn]] void __ubsan_handle_out_of_bounds_abort(void* record, void*) {
  Stop(*static_cast<const Site*>(record), Fault::kOverrun, "indexes past the end of an array");
}

}  // namespace hans_npu::sim
#endif
