// The stand-in's streams, events, launches and graphs.
#include <atomic>
#include <utility>
#include <vector>

#include "tests/npu/standin/runtime.h"

using namespace standin;

namespace {

using Graph = std::vector<std::function<void()>>;

// By aclrtDevResLimitType. Limits start at all cores (raw_device_res.cc, InitResource).

struct Stream {
  uint32_t limits[2] = {CubeCores(), VectorCores()};
  std::atomic<Graph*> capturing{nullptr};
};

Stream& Of(aclrtStream stream) {
  static Stream by_default;
  return stream == nullptr ? by_default : *static_cast<Stream*>(stream);
}

// Only the default mode of capture is here: the global one.
std::atomic<int> captures{0};
thread_local aclmdlRICaptureMode thread_mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;

}  // namespace

// Context::IsCaptureModeSupport.
bool standin::CaptureForbidsWaiting() {
  return captures > 0 && thread_mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
}

aclError standin::Submit(aclrtStream stream, std::function<void()> work) {
  if (Graph* graph = Of(stream).capturing) {
    graph->push_back(std::move(work));
  } else {
    work();
  }
  return ACL_SUCCESS;
}

extern "C" {

// These three: stream.cpp.
aclError aclrtCreateStream(aclrtStream* stream) { return Give(stream, new Stream); }

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }

// api_impl.cc, SetStreamResLimitByType and GetStreamResLimitByType.
aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t value) {
  if (value > (type == ACL_RT_DEV_RES_CUBE_CORE ? CubeCores() : VectorCores()))
    return Fail(ACL_ERROR_RT_PARAM_INVALID);
  return Give(&Of(stream).limits[type], value);
}

aclError aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t* value) {
  return Give(value, Of(stream).limits[type]);
}

// api_error.cc, StreamSynchronize: not a stream that is being captured.
aclError aclrtSynchronizeStream(aclrtStream stream) {
  return Of(stream).capturing != nullptr ? Fail(ACL_ERROR_RT_STREAM_CAPTURED) : ACL_SUCCESS;
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) {
  return aclrtSynchronizeStream(stream);
}

// These: event.cpp. Work here is done at once, so an event is complete as soon as it is recorded.
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return Give(event, new char); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return Give(event, new char); }

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return event == nullptr ? ACL_ERROR_INVALID_PARAM : ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream) { return aclrtSynchronizeEvent(event); }

aclError aclrtQueryEventStatus(aclrtEvent, aclrtEventRecordedStatus* status) {
  return Give(status, ACL_EVENT_RECORDED_STATUS_COMPLETE);
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  delete static_cast<char*>(event);
  return ACL_SUCCESS;
}

// device.cpp. All work here is done already.
aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }

// kernel.cpp. The arguments are copied during the call, so a graph keeps their values.
aclError aclrtLaunchKernelWithHostArgs(aclrtFuncHandle function, uint32_t blocks,
                                       aclrtStream stream, aclrtLaunchKernelCfg*, void* arguments,
                                       size_t size, aclrtPlaceHolderInfo*, size_t) {
  if (function == nullptr) return ACL_ERROR_INVALID_PARAM;
  if (!HasContext()) return Fail(ACL_ERROR_RT_CONTEXT_NULL);
  const char* bytes = static_cast<const char*>(arguments);
  return Submit(stream, [=, copy = std::vector<char>(bytes, bytes + size)] {
    reinterpret_cast<Function>(function)(copy.data(), blocks, stream);
  });
}

// kernel.cpp. There are no binaries here, so this is how one fails to load.
aclError aclrtBinaryGetFunction(const aclrtBinHandle, const char*, aclrtFuncHandle*) {
  return Fail(ACL_ERROR_RT_PARAM_INVALID);
}

// The rest: model_ri.cpp. Work given to a stream between Begin and End is recorded, and not run.
aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode) {
  if (Of(stream).capturing != nullptr) return Fail(ACL_ERROR_RT_STREAM_CAPTURED);
  ++captures;
  return Give(&Of(stream).capturing, new Graph);
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* model) {
  Graph* graph = Of(stream).capturing;
  if (model != nullptr) *model = graph;
  return Give(status, graph != nullptr ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE
                                       : ACL_MODEL_RI_CAPTURE_STATUS_NONE);
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* model) {
  if (Of(stream).capturing == nullptr) return Fail(ACL_ERROR_RT_STREAM_NOT_CAPTURED);
  --captures;
  return Give(model, Of(stream).capturing.exchange(nullptr));
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return ACL_SUCCESS;
}

aclError aclmdlRIExecuteAsync(aclmdlRI model, aclrtStream) {
  for (const auto& work : *static_cast<Graph*>(model)) work();
  return ACL_SUCCESS;
}

aclError aclmdlRIDestroy(aclmdlRI model) {
  delete static_cast<Graph*>(model);
  return ACL_SUCCESS;
}
}
