// Misuse of queues and their tensors.
#include "tests/simulator/kernels/faults.h"

// clang-format off
namespace hans_npu::testing {

using Input = TQue<TPosition::VECIN, 1>;

CASE(queue_without_buffers) {
  Input queue;
  if (!FAULTY) t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();  // <- queue: InitBuffer
  queue.FreeTensor(tile);
}
CASE(tensor_never_allocated) {
  Duplicate(FAULTY ? LocalTensor<float>() : t.Out(), 0.0F, 8);  // <- queue: never allocated
}
CASE(more_tensors_than_buffers) {
  Input queue;
  t.pipe.InitBuffer(queue, FAULTY ? 1 : 2, 32);
  auto first = queue.AllocTensor<float>();
  auto second = queue.AllocTensor<float>();  // <- queue: are in use
  queue.FreeTensor(first);
  queue.FreeTensor(second);
}
CASE(deeper_than_the_queue) {
  Input queue;
  t.pipe.InitBuffer(queue, 2, 32);
  for (int i = 0; i < 1 + FAULTY; ++i) queue.EnQue(queue.AllocTensor<float>());  // <- queue: full
  auto tile = queue.DeQue<float>();
  queue.FreeTensor(tile);
}
CASE(empty_queue) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  if (!FAULTY) queue.EnQue(queue.AllocTensor<float>());
  auto tile = queue.DeQue<float>();  // <- queue: empty
  queue.FreeTensor(tile);
}
CASE(use_after_free) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();
  if (FAULTY) queue.FreeTensor(tile);
  Duplicate(tile, 0.0F, 8);  // <- queue: after it was freed
  queue.FreeTensor(tile);
}
CASE(use_while_queued) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();
  queue.EnQue(tile);
  if (!FAULTY) tile = queue.DeQue<float>();
  Duplicate(tile, 0.0F, 8);  // <- queue: between EnQue and DeQue
  queue.FreeTensor(tile);
}
CASE(freed_twice) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();
  for (int i = 0; i < 1 + FAULTY; ++i) queue.FreeTensor(tile);  // <- queue: freed already
}
CASE(never_freed) {
  Input queue;
  t.pipe.InitBuffer(queue, 1, 32);
  auto tile = queue.AllocTensor<float>();  // <- queue: never freed
  if (!FAULTY) queue.FreeTensor(tile);
}
CASE(freed_to_the_wrong_queue) {
  Input queue, other;
  t.pipe.InitBuffer(queue, 1, 32);
  t.pipe.InitBuffer(other, 1, 32);
  auto tile = queue.AllocTensor<float>();
  (FAULTY ? other : queue).FreeTensor(tile);  // <- queue: not come from this queue
}
CASE(too_many_queue_buffers) {
  Input queue;
  t.pipe.InitBuffer(queue, 8 + FAULTY, 32);  // <- queue: 9 queue buffers
}
CASE(second_pipe) {
  if (FAULTY) TPipe another;  // <- queue: another TPipe
}

}  // namespace hans_npu::testing
