// TPipe and its queues. Like the vendor's, they are bookkeeping on the scalar unit over plain
// events.
#include <algorithm>
#include <cinttypes>

#include "hans_npu/integer.h"
#include "op_sim/api/rearrange.h"
#include "op_sim/core/machine.h"

namespace hans_npu::sim {
namespace {

using AscendC::HardEvent;
using Queue = Allocations::Queue;
using Slot = Allocations::Slot;

constexpr size_t kMaxBuffers = 64;
constexpr int32_t kMaxQueueBuffersPerPosition = 8;
// A cube core's TPipe keeps these M_MTE1 ids for itself.
constexpr uint8_t kCubePipeIds = 0b111;

// One call to a TPipe or a queue.
class Call {
 public:
  Call(const char* name, Site site)
      : core(Core::Current()), state(core.allocations), by(core.NextStamp(name, PIPE_S, site)) {}

  void RequirePipe() const {
    if (state.owner == nullptr) core.Fail(Fault::kQueue, by, "no TPipe is alive");
  }

  Queue& QueueOf(QueueHandle handle) const {
    if (handle.index < 0 || handle.generation != state.generation ||
        static_cast<size_t>(handle.index) >= state.queues.size()) {
      core.Fail(Fault::kQueue, by, "InitBuffer has not been called for it on the live TPipe");
    }
    return state.queues[handle.index];
  }

  Slot& HeldSlot(QueueHandle handle, const Local& tensor) const {
    QueueOf(handle);
    if (tensor.buffer < 0 || static_cast<size_t>(tensor.buffer) >= state.slots.size() ||
        state.slots[tensor.buffer].queue != handle.index) {
      core.Fail(Fault::kQueue, by, "the tensor does not come from this queue");
    }
    Slot& slot = state.slots[tensor.buffer];
    if (slot.state == Slot::kQueued) {
      core.Object(Fault::kQueue, core.index, by, "the tensor is still in the queue");
      Queue& queue = QueueOf(handle);
      queue.queued.erase(std::find(queue.queued.begin(), queue.queued.end(), tensor.buffer));
      Receive(slot, queue.kind.producer, queue.kind.consumer);
    }
    if (slot.state == Slot::kFree || slot.tensor.lease != tensor.lease) {
      core.Object(Fault::kQueue, core.index, by, "the tensor was freed already");
    }
    return slot;
  }

  int FreeId(HardEvent event, bool reserve) const {
    uint8_t& reserved = state.reserved_ids[static_cast<int>(event)];
    const int id = __builtin_ctz(~unsigned{reserved});
    if (id >= kEventIds)
      core.Fail(Fault::kFlag, by, "all %d ids of its event are taken", kEventIds);
    if (reserve) reserved |= 1U << id;
    return id;
  }

  void Signal(Slot& slot, pipe_t from, pipe_t to, Slot::State next) const {
    slot.event_id = FreeId(EventBetween(from, to), true);
    slot.state = next;
    slot.changed_by = by;
    core.Set(by, EventBetween(from, to), slot.event_id, /*by_queue=*/true);
  }

  void Receive(Slot& slot, pipe_t from, pipe_t to) const {
    if (slot.event_id < 0) return;
    core.Wait(by, EventBetween(from, to), slot.event_id);
    core.machine().journal[by].role = Line::kWait;
    state.reserved_ids[static_cast<int>(EventBetween(from, to))] &= ~(1U << slot.event_id);
    slot.event_id = -1;
  }

  void ReleaseAll() const {
    for (Slot& slot : state.slots) {
      const QueueKind& kind = state.queues[slot.queue].kind;
      if (kind.depth == 0) continue;
      if (slot.state == Slot::kFree) {
        Receive(slot, kind.consumer, kind.producer);
      } else {
        core.Object(Fault::kQueue, core.index, slot.changed_by, "its tensor is never %s",
                    slot.state == Slot::kQueued ? "dequeued" : "freed");
      }
    }
    core.machine().journal[by].role = Line::kWork;  // Not the kernel's to delete.
    state.slots.clear();
    state.queues.clear();
    state.used_bytes = {};
    core.function.exposed.clear();
    ++state.generation;
    ResetIds();
  }

  void ResetIds() const {
    state.reserved_ids = {};
    state.reserved_ids[static_cast<int>(HardEvent::M_MTE1)] = kCubePipeIds;
    core.registers = {};
  }

  // A new tensor holds arbitrary data.
  void Disown(const Local& tensor) const {
    const uint64_t bytes = tensor.end - tensor.address;
    if (!core.lenient())
      Spoil(core.MemoryOf(tensor.memory).At(tensor.memory, tensor.address, bytes), bytes);
  }

  void RequireFit(Memory memory, Wide address, Wide bytes) const {
    if (memory == Memory::kNone)
      core.Fail(Fault::kArgument, by, "global memory is not a local position");
    const bool is_shared = memory == Memory::kL1 && core.machine().SharesL1();
    if (!is_shared && core.kind != Core::kUnknown &&
        (memory == Memory::kUb) == (core.kind == Core::kCube)) {
      core.Fail(Fault::kArgument, by, "this kind of core has no %s", NameOf(memory));
    }
    const auto usable = static_cast<Wide>(core.UsableBytes(memory));
    if (address < 0 || bytes < 0 || bytes > usable - address) {
      core.Fail(Fault::kOverrun, by,
                "needs %" PRId64 " bytes of %s from byte %" PRId64 ", past the %" PRId64
                " that a kernel may use",
                bytes, NameOf(memory), address, usable);
    }
  }

  Core& core;
  Allocations& state;
  const Stamp by;
};

}  // namespace

void OpenPipe(AscendC::TPipe* pipe, Site site) {
  const Call call("TPipe", site);
  if (call.state.owner != nullptr) call.core.Fail(Fault::kQueue, call.by, "another TPipe is alive");
  call.state.owner = pipe;
  call.ResetIds();
}

void ResetPipe(Site site) { Call("Reset", site).ReleaseAll(); }

void ClosePipe(AscendC::TPipe* pipe, Site site) {
  const Call call("~TPipe", site);
  if (call.state.owner != pipe) return;
  const Registers left = call.core.registers;
  call.ReleaseAll();
  call.core.registers = left;
  call.state.owner = nullptr;
  call.core.pipes.Drain(PIPE_ALL);
}

AscendC::TEventID FindEventId(HardEvent event, bool reserve, Site site) {
  const Call call(reserve ? "AllocEventID" : "FetchEventID", site);
  call.RequirePipe();
  return static_cast<AscendC::TEventID>(call.FreeId(event, reserve));
}

void ReleaseEventId(HardEvent event, Wide id, Site site) {
  const Call call("ReleaseEventID", site);
  uint8_t& reserved = call.state.reserved_ids[static_cast<int>(event)];
  if (id < 0 || id >= kEventIds || (reserved >> id & 1) == 0) {
    call.core.Object(Fault::kFlag, call.core.index, call.by, "id %" PRId64 " is not allocated", id);
    return;
  }
  reserved &= ~(1U << id);
}

QueueHandle InitQueue(QueueKind kind, Wide buffers, Wide bytes, Site site) {
  const Call call("InitBuffer", site);
  call.RequirePipe();
  Allocations& state = call.state;
  if (buffers < 1 || state.slots.size() + buffers > kMaxBuffers) {
    call.core.Fail(Fault::kQueue, call.by,
                   "asks for %" PRId64 " more buffers; a kernel has 1 to %zu", buffers,
                   kMaxBuffers);
  }
  Wide at_position = buffers;
  for (const Queue& queue : state.queues) {
    if (queue.kind.depth > 0 && queue.kind.position == kind.position) at_position += queue.slots;
  }
  if (kind.depth > 0 && at_position > kMaxQueueBuffersPerPosition) {
    call.core.Fail(Fault::kQueue, call.by,
                   "makes %" PRId64 " queue buffers at one position, where %d fit", at_position,
                   kMaxQueueBuffersPerPosition);
  }
  const Memory memory = MemoryAt(kind.position);
  uint64_t& used = state.used_bytes[static_cast<int>(memory)];
  const auto index = static_cast<int32_t>(state.queues.size());
  state.queues.push_back(
      {kind, static_cast<int32_t>(state.slots.size()), static_cast<int32_t>(buffers)});
  for (Wide i = 0; i < buffers; ++i) {
    call.RequireFit(memory, used, bytes);
    const uint64_t end = used + RoundUp(bytes, a2::kBlockBytes);
    const Local tensor{
        used, end, ++state.leases, static_cast<int16_t>(state.slots.size()), memory, kind.position};
    state.slots.push_back({tensor, index, kind.depth == 0 ? Slot::kHeld : Slot::kFree});
    if (state.generation > 0) call.Disown(tensor);
    used = end;
  }
  return {index, state.generation};
}

Local AllocTensor(QueueHandle handle, Site site) {
  const Call call("AllocTensor", site);
  Queue& queue = call.QueueOf(handle);
  for (int32_t tried = 0; tried < queue.slots; ++tried) {
    Slot& slot = call.state.slots[queue.first_slot + queue.cursor];
    queue.cursor = (queue.cursor + 1) % queue.slots;
    if (slot.state != Slot::kFree) continue;
    call.Receive(slot, queue.kind.consumer, queue.kind.producer);
    slot.state = Slot::kHeld;
    slot.changed_by = call.by;
    call.Disown(slot.tensor);
    return slot.tensor;
  }
  call.core.Fail(Fault::kQueue, call.by, "all %d buffers of the queue are in use", queue.slots);
}

void FreeTensor(QueueHandle handle, const Local& tensor, Site site) {
  const Call call("FreeTensor", site);
  Slot& slot = call.HeldSlot(handle, tensor);
  if (slot.state == Slot::kFree) return;
  const QueueKind& kind = call.QueueOf(handle).kind;
  slot.tensor.lease = ++call.state.leases;
  call.Signal(slot, kind.consumer, kind.producer, Slot::kFree);
}

void EnQue(QueueHandle handle, const Local& tensor, Site site) {
  const Call call("EnQue", site);
  Slot& slot = call.HeldSlot(handle, tensor);
  Queue& queue = call.QueueOf(handle);
  if (queue.queued.size() >= static_cast<size_t>(queue.kind.depth)) {
    call.core.Fail(Fault::kQueue, call.by, "the queue is full, at depth %d", queue.kind.depth);
  }
  queue.queued.push_back(tensor.buffer);
  call.Signal(slot, queue.kind.producer, queue.kind.consumer, Slot::kQueued);
}

Local DeQue(QueueHandle handle, Site site) {
  const Call call("DeQue", site);
  Queue& queue = call.QueueOf(handle);
  if (queue.queued.empty()) {
    // CANN's queue of depth 1 gives its last tensor again.
    call.core.Complain(!call.core.lenient() || queue.kind.depth != 1, Fault::kQueue,
                       call.core.index, call.by, "the queue is empty");
    return call.state.slots[queue.first_slot + (queue.cursor + queue.slots - 1) % queue.slots]
        .tensor;
  }
  Slot& slot = call.state.slots[queue.queued.front()];
  queue.queued.erase(queue.queued.begin());
  call.Receive(slot, queue.kind.producer, queue.kind.consumer);
  slot.state = Slot::kHeld;
  slot.changed_by = call.by;
  return slot.tensor;
}

QueueCounts CountQueue(QueueHandle handle, Site site) {
  const Call call("TQue", site);
  const Queue& queue = call.QueueOf(handle);
  QueueCounts counts{static_cast<int32_t>(queue.queued.size()), 0};
  for (int32_t i = 0; i < queue.slots; ++i)
    counts.idle += call.state.slots[queue.first_slot + i].state == Slot::kFree;
  return counts;
}

Local WholeBuffer(QueueHandle handle, Site site) {
  const Call call("Get", site);
  return call.state.slots[call.QueueOf(handle).first_slot].tensor;
}

Local PartOfBuffer(QueueHandle handle, Wide offset, Wide bytes, Site site) {
  const Call call("GetWithOffset", site);
  Local tensor = call.state.slots[call.QueueOf(handle).first_slot].tensor;
  if (offset % a2::kBlockBytes != 0) {
    call.core.Object(Fault::kAlignment, call.core.index, call.by,
                     "the offset %" PRId64 " is not a multiple of 32", offset);
  }
  if (tensor.address + offset + bytes > tensor.end) {
    call.core.Object(Fault::kOverrun, call.core.index, call.by,
                     "takes %" PRId64 " bytes from byte %" PRId64 " of a buffer of %" PRIu64, bytes,
                     offset, tensor.end - tensor.address);
  }
  tensor.address += offset;
  tensor.end = tensor.address + RoundUp(bytes, a2::kBlockBytes);
  return tensor;
}

// Harmless on a chip unless it is used, but CANN's CPU debug mode stops here.
void ReportEmptySlice(const Local& slice, Site site) {
  const Call call("operator[]", site);
  call.core.Object(Fault::kOverrun, call.core.index, call.by,
                   "starts a slice at %s byte %" PRIu64 ", but its tensor ends at %" PRIu64,
                   NameOf(slice.memory), slice.address, slice.end);
}

Local PlaceTensor(AscendC::TPosition position, Wide address, Wide bytes, Site site) {
  Call("LocalTensor", site).RequireFit(MemoryAt(position), address, bytes);
  return {static_cast<uint64_t>(address),
          static_cast<uint64_t>(address + bytes),
          0,
          -1,
          MemoryAt(position),
          position};
}

Local UbFrom(uint64_t address, Type type) {
  Core& core = Core::Current();
  if (core.machine().arch() == Arch::kA950)
    address -= reinterpret_cast<uintptr_t>(core.MemoryOf(Memory::kUb).At(Memory::kUb, 0, 1).data);
  return {address,     core.UsableBytes(Memory::kUb), 0,   -1,
          Memory::kUb, AscendC::TPosition::VECCALC,   type};
}

}  // namespace hans_npu::sim

AscendC::TPipe* GetTPipePtr(hans_npu::sim::Site site) {
  const hans_npu::sim::Core& core = hans_npu::sim::Core::Current();
  if (core.allocations.owner == nullptr) hans_npu::sim::Call("GetTPipePtr", site).RequirePipe();
  return core.allocations.owner;
}
