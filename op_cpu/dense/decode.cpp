#include <stdexcept>
#include <string>

#include "op_cpu/dense/codec.h"
#include "op_cpu/dense/stream.h"
#include "op_cpu/dense/tasks.h"
#include "op_cpu/huge_pages.h"

namespace hans_npu::cpu::dense {

void Decode(const std::vector<DecodeJob>& jobs, int threads, const Meanwhile& meanwhile) {
  std::vector<Stream> streams;
  streams.reserve(jobs.size());
  std::vector<Task> tasks;
  std::vector<Bytes> outputs;
  for (const DecodeJob& job : jobs) {
    const uint64_t count = job.words.size / job.layout.word_bytes;
    streams.emplace_back(job.layout, job.stream).RequireWords(job.first, count);
    AddTasks(tasks, streams.size() - 1, job.layout, job.first, count);
    outputs.push_back(job.words);
  }
  FaultIn(outputs, threads);
  const auto decode = [&](size_t index, WordReader& reader) {
    const Task& task = tasks[index];
    const DecodeJob& job = jobs[task.job];
    reader.Read(streams[task.job], task.first, task.count,
                job.words.data + (task.first - job.first) * job.layout.word_bytes,
                job.words.size >= kStreamingFromBytes);
  };
  RunWithScratch<WordReader>(tasks.size(), threads, decode, meanwhile);
}

void GatherRows(const Layout& layout, Bytes stream_bytes, uint64_t rows, uint64_t row_words,
                Bytes indices, Bytes words, int threads) {
  const Stream stream(layout, stream_bytes);
  stream.RequireRows(rows, row_words);
  const size_t row_bytes = row_words * layout.word_bytes;

  // In the stream's order, rows that share a block decode it once.
  std::vector<std::pair<uint64_t, size_t>> wanted(indices.size / sizeof(int64_t));
  if (words.size != wanted.size() * row_bytes) {
    throw std::invalid_argument("the output is not the size of the rows asked for");
  }
  for (size_t place = 0; place < wanted.size(); ++place) {
    const auto row = LoadUnaligned<int64_t>(indices.data + place * sizeof(int64_t));
    if (static_cast<uint64_t>(row) >= rows) {
      throw std::out_of_range("index " + std::to_string(row) + " is outside the " +
                              std::to_string(rows) + " rows");
    }
    wanted[place] = {row, place};
  }
  std::sort(wanted.begin(), wanted.end());

  const size_t step = std::max<size_t>(kTaskBytes / std::max<size_t>(row_bytes, kBlockWords), 1);
  RunWithScratch<WordReader>(
      CeilDiv(wanted.size(), step), threads, [&](size_t task, WordReader& reader) {
        for (size_t at = task * step; at < std::min((task + 1) * step, wanted.size()); ++at) {
          const auto [row, place] = wanted[at];
          reader.Read(stream, row * row_words, row_words, words.data + place * row_bytes, false);
        }
      });
}

}  // namespace hans_npu::cpu::dense
