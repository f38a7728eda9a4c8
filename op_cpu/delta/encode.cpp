#include <algorithm>
#include <stdexcept>

#include "op_cpu/delta/block.h"
#include "op_cpu/delta/codec.h"
#include "op_cpu/delta/tasks.h"
#include "op_cpu/dense/tasks.h"

namespace hans_npu::cpu::delta {
namespace {

// A task's blocks wait here until the sizes of all are known.
struct Coded {
  Entry entries[kTaskBlocks];
  std::vector<uint8_t> blocks;
  fingerprint::Sums base;
  uint64_t dense_floor;
  uint64_t at;
};

void EncodeTask(const EncodeJob& job, const Task& task, Coded& coded, EncodeScratch& scratch) {
  for (uint64_t block = task.first; block < task.last; ++block) {
    const Pair pair = {job.base.data + block * kBlockBytes, job.words.data + block * kBlockBytes,
                       BytesInBlock(job.words.size, block)};
    coded.base = Add(coded.base, HANS_NPU_DISPATCH(delta, MarkChanges)(pair, block, scratch.marks));
    uint32_t size = HANS_NPU_DISPATCH(delta, ListChanges)(job.layout.word_bytes, pair, scratch);
    if (size == kTooMany) size = HANS_NPU_DISPATCH(delta, CodeEveryWord)(job.layout, pair, scratch);
    const uint8_t* from = size < pair.bytes ? scratch.coded : pair.now;
    size = Lesser(size, pair.bytes);
    // Blocks of one tensor are much alike.
    if (block == task.first) coded.blocks.reserve((task.last - block) * (size + size / 4));
    coded.blocks.insert(coded.blocks.end(), from, from + size);
    coded.entries[block - task.first] = size;
    if (pair.bytes >= kProbeBytes) {
      coded.dense_floor +=
          DenseFloorOfBlock(job.layout, pair.bytes, LoadUnaligned<uint64_t>(pair.now),
                            LoadUnaligned<uint64_t>(pair.now + sizeof(uint64_t)));
    }
  }
}

void WriteHeaders(const std::vector<EncodeJob>& jobs, const std::vector<Bytes>& streams,
                  const std::vector<uint64_t>& sizes, const std::vector<fingerprint::Sums>& bases,
                  int threads) {
  std::vector<Bytes> bodies(jobs.size());
  for (size_t job = 0; job < jobs.size(); ++job) {
    bodies[job] = {streams[job].data + kHeaderBytes, sizes[job] - kHeaderBytes};
  }
  const std::vector<uint64_t> sums = Fingerprints(bodies, threads);
  for (size_t job = 0; job < jobs.size(); ++job) {
    const Layout& layout = jobs[job].layout;
    StoreUnaligned(streams[job].data,
                   MakeHeader(layout, Form::kChanges, jobs[job].words.size / layout.word_bytes,
                              ValueOf(bases[job]), sums[job], bodies[job].size));
  }
}

}  // namespace

std::vector<bool> Encode(const std::vector<EncodeJob>& jobs, int threads, const Allocate& allocate,
                         const Meanwhile& meanwhile) {
  std::vector<Task> tasks;
  std::vector<uint64_t> sizes(jobs.size());
  std::vector<uint64_t> floors(jobs.size());
  for (size_t job = 0; job < jobs.size(); ++job) {
    const auto& [layout, words, base] = jobs[job];
    if (words.size != base.size) throw std::invalid_argument("the base has another size");
    AddTasks(tasks, job, words.size);
    sizes[job] = BlocksAt(words.size);
    floors[job] = DenseFloor(words.size / layout.word_bytes);
  }
  std::vector<Coded> coded(tasks.size());
  const auto encode = [&](size_t index, EncodeScratch& scratch) {
    EncodeTask(jobs[tasks[index].job], tasks[index], coded[index], scratch);
  };
  dense::RunWithScratch<EncodeScratch>(tasks.size(), threads, encode, meanwhile);

  std::vector<fingerprint::Sums> bases(jobs.size());
  for (size_t index = 0; index < tasks.size(); ++index) {
    const size_t job = tasks[index].job;
    coded[index].at = sizes[job];
    sizes[job] += coded[index].blocks.size();
    floors[job] += coded[index].dense_floor;
    bases[job] = Add(bases[job], coded[index].base);
  }
  const std::vector<Bytes> streams = allocate(sizes);
  std::vector<bool> rivalled(jobs.size());
  for (size_t job = 0; job < jobs.size(); ++job) {
    if (streams.size() != jobs.size() || streams[job].size < sizes[job]) {
      throw std::invalid_argument("the stream's buffer is too small for its changes");
    }
    rivalled[job] = sizes[job] - kHeaderBytes > floors[job];
  }
  ParallelFor(tasks.size(), threads, [&](size_t index, int /*worker*/) {
    const Task& task = tasks[index];
    uint8_t* stream = streams[task.job].data;
    std::memcpy(stream + kHeaderBytes + task.first * sizeof(Entry), coded[index].entries,
                (task.last - task.first) * sizeof(Entry));
    const std::vector<uint8_t> blocks = std::move(coded[index].blocks);
    std::copy(blocks.begin(), blocks.end(), stream + coded[index].at);
  });
  WriteHeaders(jobs, streams, sizes, bases, threads);
  return rivalled;
}

}  // namespace hans_npu::cpu::delta
