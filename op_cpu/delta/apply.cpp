#include <cstring>
#include <stdexcept>

#include "op_cpu/delta/block.h"
#include "op_cpu/delta/codec.h"
#include "op_cpu/delta/tasks.h"
#include "op_cpu/dense/tasks.h"
#include "op_cpu/huge_pages.h"

namespace hans_npu::cpu::delta {
namespace {

Entry EntryOf(const ApplyJob& job, uint64_t block) {
  return LoadUnaligned<Entry>(job.stream.data + kHeaderBytes + block * sizeof(Entry));
}

void ApplyBlock(const ApplyJob& job, uint64_t block, Bytes coded, ApplyScratch& scratch) {
  const uint8_t* old = job.base.data + block * kBlockBytes;
  const Bytes now = {job.words.data + block * kBlockBytes, BytesInBlock(job.words.size, block)};
  if (coded.size == now.size) {
    std::memcpy(now.data, coded.data, now.size);
  } else if (coded.size != 0 && (coded.data[0] & 1) == kEveryWordKind) {
    HANS_NPU_DISPATCH(delta, ApplyEveryWord)(job.layout, coded, old, now, scratch);
  } else {
    if (now.data != old) std::memcpy(now.data, old, now.size);
    if (coded.size == 0) return;
    HANS_NPU_DISPATCH(delta, ApplyList)(job.layout.word_bytes, coded, now, scratch);
  }
}

}  // namespace

void Apply(const std::vector<ApplyJob>& jobs, int threads) {
  std::vector<Task> tasks;
  std::vector<Bytes> fresh;
  for (size_t job = 0; job < jobs.size(); ++job) {
    const auto& [layout, stream, base, words] = jobs[job];
    if (base.size != words.size) throw std::invalid_argument("the base has another size");
    if (FormOf(ParseFront(layout, stream, words.size / layout.word_bytes)) != Form::kChanges) {
      throw std::invalid_argument("the delta holds the whole tensor, not changes");
    }
    AddTasks(tasks, job, words.size);
    if (words.data != base.data) fresh.push_back(words);
  }
  std::vector<uint64_t> starts(tasks.size());
  uint64_t at = 0;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const auto [job, first, last] = tasks[index];
    if (first == 0) at = BlocksAt(jobs[job].words.size);
    starts[index] = at;
    for (uint64_t block = first; block < last; ++block) at += EntryOf(jobs[job], block);
  }
  FaultIn(fresh, threads);
  const auto apply = [&](size_t index, ApplyScratch& scratch) {
    const ApplyJob& job = jobs[tasks[index].job];
    Bytes coded = {job.stream.data + starts[index], 0};
    for (uint64_t block = tasks[index].first; block < tasks[index].last; ++block) {
      coded = {coded.data + coded.size, EntryOf(job, block)};
      ApplyBlock(job, block, coded, scratch);
    }
  };
  dense::RunWithScratch<ApplyScratch>(tasks.size(), threads, apply);
}

}  // namespace hans_npu::cpu::delta
