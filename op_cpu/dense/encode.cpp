#include <atomic>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "op_cpu/dense/code.h"
#include "op_cpu/dense/codec.h"
#include "op_cpu/dense/fit.h"
#include "op_cpu/dense/section.h"
#include "op_cpu/dense/tasks.h"

namespace hans_npu::cpu::dense {
namespace {

struct Scratch {
  List planes[kMaxPlanes];
  TierLists lists;
  uint8_t blocks[kTaskBytes];
};

// A stream being written. A task learns where its blocks go from the task before it.
struct Writer {
  enum Front : uint8_t { kPending, kWritten, kRefused };

  std::atomic<Front> front{kPending};
  Code code;
  uint64_t words = 0;
  std::atomic<uint64_t> placed_words{0};
  uint64_t placed_bytes = 0;
};

void WriteFront(const EncodeJob& job, Writer& writer) {
  if (job.table.size == 0) {
    const std::vector<uint8_t> table = FitTable(job.layout, job.words, writer.words, job.row_words);
    writer.code = Code(job.layout, table.data(), table.size());
  } else {
    writer.code = Code(job.layout, job.table.data, job.table.size);
  }
  const std::vector<uint8_t>& table = writer.code.bytes;
  std::memset(job.stream.data, 0, IndexAt(table.size()));
  StoreUnaligned(job.stream.data, Signature(job.layout, writer.code.table.alphabet_at != 0));
  StoreUnaligned(job.stream.data + kCountAt, writer.words);
  std::memcpy(job.stream.data + kHeaderBytes, table.data(), table.size());
}

// Appends the block to scratch.blocks at `end`, and returns its index entry within the task.
uint64_t EncodeBlock(const EncodeJob& job, const Writer& writer, uint64_t block, uint64_t end,
                     Scratch& scratch) {
  const Code& code = writer.code;
  const uint64_t first = block * kBlockWords;
  const uint32_t words = WordsInBlock(writer.words, block);
  const size_t bytes = size_t{words} * job.layout.word_bytes;
  const size_t at = first * job.layout.word_bytes;
  Planes planes;
  for (uint32_t p = 0; p < kMaxPlanes; ++p) planes[p] = scratch.planes[p].bytes;
  // Splitting fetches most of the next block, and the tiers the rest.
  const size_t group_bytes = size_t{64} * job.layout.word_bytes;
  Upcoming upcoming = {reinterpret_cast<uintptr_t>(job.words.data) + at + bytes, group_bytes - 64};
  HANS_NPU_DISPATCH(dense, SplitWords)
  (job.layout, code.offsets, first, words, job.words.data + at, planes, upcoming);
  upcoming.stride = 48;
  const uint8_t* ranks = code.ranks.empty() ? nullptr : code.ranks.data();
  uint64_t modes = 0;
  for (uint32_t p = 0; p < job.layout.word_bytes; ++p) {
    const WrittenSection section = HANS_NPU_DISPATCH(dense, EncodeSection)(
        code.table.planes[p], code.bytes.data(), ranks, scratch.planes[p], words,
        scratch.blocks + end, scratch.lists, upcoming);
    modes |= ModeField(section.mode, p);
    end += section.bytes;
  }
  return modes | end;
}

void EncodeTask(const EncodeJob& job, Writer& writer, const Task& task, Scratch& scratch) {
  // Every front was started before any task.
  while (writer.front == Writer::kPending) std::this_thread::yield();
  if (writer.front == Writer::kRefused) return;

  const uint64_t first_block = task.first / kBlockWords;
  const uint64_t blocks = BlockCount(task.count);
  uint64_t entries[kTaskBytes / kBlockWords];
  uint64_t bytes = 0;
  for (uint64_t b = 0; b < blocks; ++b) {
    entries[b] = EncodeBlock(job, writer, first_block + b, bytes, scratch);
    bytes = EndOf(entries[b]);
  }

  // Tasks start in order, so the one before is running or done.
  while (writer.placed_words.load(std::memory_order_acquire) != task.first) {
    std::this_thread::yield();
  }
  const uint64_t start = writer.placed_bytes;
  writer.placed_bytes += bytes;
  writer.placed_words.store(task.first + task.count, std::memory_order_release);

  const uint32_t table_bytes = writer.code.table.bytes;
  uint8_t* index = job.stream.data + IndexAt(table_bytes) + first_block * kEntryBytes;
  for (uint64_t b = 0; b < blocks; ++b) StoreUnaligned(index + b * kEntryBytes, entries[b] + start);
  uint8_t* to = job.stream.data + BlocksAt(table_bytes, writer.words) + start;
  if (job.words.size < kStreamingFromBytes) {
    std::memcpy(to, scratch.blocks, bytes);
  } else {
    HANS_NPU_DISPATCH(dense, CopyStreaming)(scratch.blocks, bytes, to);
    FinishStreaming();
  }
}

}  // namespace

std::vector<uint64_t> Encode(const std::vector<EncodeJob>& jobs, int threads,
                             const Meanwhile& meanwhile) {
  std::vector<Writer> writers(jobs.size());
  std::vector<Task> tasks;
  for (size_t at = 0; at < jobs.size(); ++at) {
    const EncodeJob& job = jobs[at];
    const uint64_t words = writers[at].words = job.words.size / job.layout.word_bytes;
    if (words > kMaxWords || job.stream.size < StreamBound(job.layout, words)) {
      throw std::invalid_argument("the stream's buffer is too small for its words");
    }
    AddTasks(tasks, at, job.layout, 0, words);
  }
  // Fronts and blocks in one pass, so that `meanwhile` overlaps the fitting too.
  const auto run = [&](size_t index, Scratch& scratch) {
    if (index >= jobs.size()) {
      const Task& task = tasks[index - jobs.size()];
      return EncodeTask(jobs[task.job], writers[task.job], task, scratch);
    }
    try {
      WriteFront(jobs[index], writers[index]);
    } catch (...) {
      writers[index].front = Writer::kRefused;
      throw;
    }
    writers[index].front = Writer::kWritten;
  };
  // One small tensor has nothing to share out.
  const bool is_shared = tasks.size() > 1 || meanwhile;
  RunWithScratch<Scratch>(jobs.size() + tasks.size(), is_shared ? threads : 1, run, meanwhile);
  std::vector<uint64_t> sizes;
  sizes.reserve(writers.size());
  for (const Writer& writer : writers) {
    sizes.push_back(BlocksAt(writer.code.table.bytes, writer.words) + writer.placed_bytes);
  }
  return sizes;
}

}  // namespace hans_npu::cpu::dense
