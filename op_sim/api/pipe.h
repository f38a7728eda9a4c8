// TPipe, which hands out memory and event ids, and the queues and buffers that it fills.
#pragma once

#include "op_sim/api/tensor.h"

namespace AscendC {
class TPipe;
}

namespace hans_npu::sim {

// Names a queue or plain buffer in the core's tables.
struct QueueHandle {
  int32_t index = -1;
  uint32_t generation = 0;
};

struct QueueKind {
  AscendC::TPosition position;
  pipe_t producer;
  pipe_t consumer;
  int32_t depth;  // Zero for a plain buffer.
};

constexpr QueueKind KindOfQueue(AscendC::TPosition from, AscendC::TPosition to, int32_t depth) {
  using AscendC::TPosition;
  if (from == TPosition::VECIN && to == TPosition::VECOUT)
    return {from, PIPE_MTE2, PIPE_MTE3, depth};
  const TPosition position = to == TPosition::GM ? from : to;
  if (position == TPosition::VECIN) return {position, PIPE_MTE2, PIPE_V, depth};
  if (position == TPosition::VECOUT) return {position, PIPE_V, PIPE_MTE3, depth};
  if (position == TPosition::CO1) return {position, PIPE_M, PIPE_FIX, depth};
  if (MemoryAt(position) == Memory::kL1) return {position, PIPE_MTE2, PIPE_MTE1, depth};
  if (MemoryAt(position) == Memory::kUb) return {position, PIPE_V, PIPE_V, depth};
  return {position, PIPE_MTE1, PIPE_M, depth};
}

struct QueueCounts {
  int32_t queued;
  int32_t idle;
};

void OpenPipe(AscendC::TPipe* pipe, Site site);
void ResetPipe(Site site);
void ClosePipe(AscendC::TPipe* pipe, Site site);
AscendC::TEventID FindEventId(AscendC::HardEvent event, bool reserve, Site site);
void ReleaseEventId(AscendC::HardEvent event, Wide id, Site site);
QueueHandle InitQueue(QueueKind kind, Wide buffers, Wide bytes, Site site);
Local AllocTensor(QueueHandle queue, Site site);
void FreeTensor(QueueHandle queue, const Local& tensor, Site site);
void EnQue(QueueHandle queue, const Local& tensor, Site site);
Local DeQue(QueueHandle queue, Site site);
QueueCounts CountQueue(QueueHandle queue, Site site);
Local WholeBuffer(QueueHandle buffer, Site site);
Local PartOfBuffer(QueueHandle buffer, Wide offset, Wide bytes, Site site);

}  // namespace hans_npu::sim

AscendC::TPipe* GetTPipePtr(HANS_NPU_SITE);

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
 public:
  static_assert(depth > 0, "in-place queues, of depth 0, are not simulated");

  template <typename T>
  LocalTensor<T> AllocTensor(HANS_NPU_SITE) {
    return LocalTensor<T>(sim::AllocTensor(queue_, site));
  }
  template <typename T>
  void FreeTensor(LocalTensor<T>& tensor, HANS_NPU_SITE) {
    sim::FreeTensor(queue_, tensor.handle, site);
  }
  template <typename T>
  bool EnQue(const LocalTensor<T>& tensor, HANS_NPU_SITE) {
    sim::EnQue(queue_, tensor.handle, site);
    return true;
  }
  template <typename T>
  LocalTensor<T> DeQue(HANS_NPU_SITE) {
    return LocalTensor<T>(sim::DeQue(queue_, site));
  }
  int32_t GetTensorCountInQue(HANS_NPU_SITE) { return sim::CountQueue(queue_, site).queued; }
  bool HasTensorInQue(HANS_NPU_SITE) { return GetTensorCountInQue(site) > 0; }
  bool VacantInQue(HANS_NPU_SITE) { return GetTensorCountInQue(site) < depth; }
  bool HasIdleBuffer(HANS_NPU_SITE) { return sim::CountQueue(queue_, site).idle > 0; }

 private:
  friend class TPipe;
  sim::QueueHandle queue_;
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<TPosition::GM, pos, depth, mask> {};

template <TPosition pos = TPosition::LCM>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> Get(HANS_NPU_SITE) {
    return LocalTensor<T>(sim::WholeBuffer(buffer_, site));
  }
  template <typename T>
  LocalTensor<T> Get(uint32_t len, HANS_NPU_SITE) {
    return GetWithOffset<T>(len, 0, site);
  }
  template <typename T>
  LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset, HANS_NPU_SITE) {
    return LocalTensor<T>(sim::PartOfBuffer(
        buffer_, bufOffset, sim::Wide{size} * sim::BitsOf(sim::TypeOf<T>()) / 8, site));
  }

 private:
  friend class TPipe;
  sim::QueueHandle buffer_;
};

class TPipe {
 public:
  explicit TPipe(HANS_NPU_SITE) : site_(site) { sim::OpenPipe(this, site); }
  ~TPipe() { sim::ClosePipe(this, site_); }
  TPipe(const TPipe&) = delete;
  TPipe& operator=(const TPipe&) = delete;

  template <TPosition src, TPosition dst, int32_t depth, auto mask>
  bool InitBuffer(TQueBind<src, dst, depth, mask>& que, sim::Wide num, sim::Wide len,
                  HANS_NPU_SITE) {
    que.queue_ = sim::InitQueue(sim::KindOfQueue(src, dst, depth), num, len, site);
    return true;
  }
  template <TPosition pos>
  bool InitBuffer(TBuf<pos>& buf, sim::Wide len, HANS_NPU_SITE) {
    buf.buffer_ = sim::InitQueue({pos, PIPE_S, PIPE_S, 0}, 1, len, site);
    return true;
  }
  template <HardEvent evt>
  TEventID AllocEventID(HANS_NPU_SITE) {
    return sim::FindEventId(evt, true, site);
  }
  template <HardEvent evt>
  void ReleaseEventID(TEventID id, HANS_NPU_SITE) {
    sim::ReleaseEventId(evt, id, site);
  }
  template <HardEvent evt>
  TEventID FetchEventID(HANS_NPU_SITE) {
    return sim::FindEventId(evt, false, site);
  }
  TEventID FetchEventID(HardEvent evt, HANS_NPU_SITE) { return sim::FindEventId(evt, false, site); }
  void Reset(HANS_NPU_SITE) { sim::ResetPipe(site); }
  void Destroy(HANS_NPU_SITE) { sim::ClosePipe(this, site); }

 private:
  sim::Site site_;
};

}  // namespace AscendC
