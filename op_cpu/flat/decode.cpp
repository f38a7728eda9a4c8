#include <stdexcept>
#include <string>

#include "op_cpu/flat/codec.h"
#include "op_cpu/flat/pieces.h"
#include "op_cpu/flat/tasks.h"
#include "op_cpu/huge_pages.h"

namespace hans_npu::cpu::flat {

void Decode(const std::vector<DecodeJob>& jobs, int threads, const Meanwhile& meanwhile) {
  std::vector<Stream> streams;
  std::vector<Rows> rows;
  std::vector<Bytes> outs;
  std::vector<Task> tasks;
  for (const DecodeJob& job : jobs) {
    const Stream stream(job.stream, job.rows, job.columns);
    const uint64_t row_bytes = job.columns * kValueBytes;
    const uint64_t count = job.out.size / Greater<uint64_t>(row_bytes, 1);
    if (count * row_bytes != job.out.size) throw std::invalid_argument("out must be whole rows");
    stream.RequireRows(job.first_row, count);
    rows.push_back({{job.first_row, job.first_row + count}, job.out.data});
    AddTasks(tasks, streams.size(), PiecesOf(stream.layout(), rows.back().run));
    streams.push_back(stream);
    outs.push_back(job.out);
  }
  FaultIn(outs, threads);
  const auto decode = [&](size_t index, int /*worker*/) {
    const auto& [job, pieces] = tasks[index];
    HANS_NPU_DISPATCH(flat, DecodePieces)(streams[job], pieces, rows[job]);
  };
  ParallelFor(tasks.size(), threads, decode, meanwhile);
}

void GatherRows(Bytes bytes, uint64_t rows, uint64_t columns, Bytes indices, Bytes out,
                int threads) {
  const Stream stream(bytes, rows, columns);
  const uint64_t count = indices.size / sizeof(int64_t);
  const uint64_t row_bytes = columns * kValueBytes;
  if (!Holds(out, count, row_bytes)) {
    throw std::invalid_argument("out must have a row for each index");
  }
  // A row's lines are scattered, so each value costs more than in a whole band.
  const uint64_t step = CeilDiv(kTaskValues / kBandRows, Greater<uint64_t>(columns, 1));
  ParallelFor(CeilDiv(count, step), threads, [&](size_t task, int /*worker*/) {
    for (uint64_t at = task * step; at < Lesser(count, (task + 1) * step); ++at) {
      const auto row = LoadUnaligned<uint64_t>(indices.data + at * sizeof(int64_t));
      if (row >= rows) {
        throw std::out_of_range("index " + std::to_string(static_cast<int64_t>(row)) +
                                " is out of bounds for " + std::to_string(rows) + " rows");
      }
      const Rows one = {{row, row + 1}, out.data + at * row_bytes};
      HANS_NPU_DISPATCH(flat, DecodePieces)(stream, PiecesOf(stream.layout(), one.run), one);
    }
  });
}

}  // namespace hans_npu::cpu::flat
