#include "op_cpu/repeat/repeat.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>

#include "hans_npu/integer.h"
#include "op_cpu/huge_pages.h"
#include "op_cpu/parallel.h"
#include "op_cpu/repeat/copy.h"
#include "op_cpu/repeat/shuffle.h"
#include "op_cpu/streaming.h"

namespace hans_npu::cpu::repeat {
namespace {

constexpr size_t kLeastTaskBytes = size_t{64} << 10;
constexpr size_t kMostTaskBytes = kHugePageBytes;  // So that one thread faults it in.
constexpr size_t kTasksPerThread = 4;
// A copy is at full speed from this length, and its source still stays in the first cache.
constexpr size_t kLongCopyBytes = 4096;

struct Job {
  Bytes in;
  const Counts& counts;
  size_t row_bytes;
  uint8_t* out;
  size_t batch_in;
  size_t batch_out;
  bool streaming;  // Whether whole lines may go past the caches.
};

// Writes exactly `bytes` of the row's endless repetition.
void WriteRun(uint8_t* to, const uint8_t* row, size_t row_bytes, size_t bytes) {
  const auto copy = HANS_NPU_DISPATCH(repeat, Copy);
  const uint8_t* period = row;
  size_t period_bytes = row_bytes;
  for (size_t done = 0; done < bytes;) {
    const size_t step = std::min(period_bytes, bytes - done);
    copy(to + done, period, step);
    done += step;
    if (period_bytes < kLongCopyBytes && bytes > 8 * row_bytes) {
      period = to;
      period_bytes = done;
    }
  }
}

// The writers below make several copies whatever the count, because a branch on a small count is
// mispredicted. They may read kReads bytes and write kSlack past the run.
constexpr size_t kCopies = 8;

// Rows whose size divides a vector's.
template <typename Word>
struct Broadcast {
  static constexpr size_t kReads = sizeof(Word);
  static constexpr size_t kPiece = 16;
  static constexpr size_t kSlack = std::max<size_t>(kCopies * sizeof(Word), kPiece);

  static void Write(uint8_t* to, const uint8_t* row, size_t /*row_bytes*/, size_t bytes) {
    typedef Word Piece __attribute__((vector_size(kPiece)));
    const Piece piece = Piece{} + LoadUnaligned<Word>(row);
    size_t at = 0;
    do {
      for (size_t part = 0; part < kSlack; part += kPiece) StoreUnaligned(to + at + part, piece);
      at += kSlack;
    } while (at < bytes);
  }
};

// Rows of up to kReads bytes: each store's surplus is covered by the next.
template <size_t kBytes>
struct Overlap {
  static constexpr size_t kReads = kBytes;
  static constexpr size_t kStores = kBytes <= 16 ? kCopies : kCopies / 2;
  static constexpr size_t kSlack = kStores * kBytes;

  static void Write(uint8_t* to, const uint8_t* row, size_t row_bytes, size_t bytes) {
    uint8_t piece[kBytes];
    std::memcpy(piece, row, kBytes);
    size_t at = 0;
    do {
      for (size_t store = 0; store < kStores; ++store, at += row_bytes) {
        std::memcpy(to + at, piece, kBytes);
      }
    } while (at < bytes);
  }
};

struct Exact {
  static constexpr size_t kReads = 0;
  static constexpr size_t kSlack = 0;
  static constexpr auto Write = WriteRun;
};

// Rows of whole lines, in an output that starts a line.
struct Streamed {
  static constexpr size_t kReads = 0;
  static constexpr size_t kSlack = 0;

  static void Write(uint8_t* to, const uint8_t* row, size_t row_bytes, size_t bytes) {
    HANS_NPU_DISPATCH(repeat, StreamRun)(to, row, row_bytes, bytes);
  }
};

// Writes the output's bytes [begin, end), which may start and stop inside a row.
template <typename Writer, typename Count>
void WriteRuns(const Job& job, size_t begin, size_t end) {
  if (begin == end) return;
  const size_t row_bytes = job.row_bytes;
  const size_t rows = job.counts.rows();
  const uint8_t* const counts = job.counts.data();
  const Place place = job.counts.Find(begin % job.batch_out / row_bytes);
  const uint8_t* from = job.in.data + begin / job.batch_out * job.batch_in + place.row * row_bytes;
  const uint8_t* const from_end = job.in.data + job.in.size;
  uint8_t* to = job.out + begin;
  uint8_t* const to_end = job.out + end;

  const size_t inside = begin % row_bytes;
  const size_t first_copy = std::min(row_bytes - inside, end - begin);
  std::memcpy(to, from + inside, first_copy);
  to += first_copy;

  size_t row = place.row;
  size_t bytes = (job.counts[row] - place.copies_before - 1) * row_bytes;
  while (true) {
    const size_t room = to_end - to;
    if ((bytes < kLongCopyBytes || Writer::kSlack == 0) && bytes + Writer::kSlack < room &&
        static_cast<size_t>(from_end - from) >= Writer::kReads) {
      for (size_t at = 0; at < Writer::kSlack; at += kLineBytes) PrefetchOutput(to + at);
      Writer::Write(to, from, row_bytes, bytes);
    } else {
      WriteRun(to, from, row_bytes, std::min(bytes, room));
      if (bytes >= room) return;
    }
    to += bytes;
    from += row_bytes;
    if (from == from_end) return;  // Only if another thread lowered a count.
    row = row + 1 == rows ? 0 : row + 1;
    bytes = LoadUnaligned<Count>(counts + row * sizeof(Count)) * row_bytes;
  }
}

using RangeWriter = void (*)(const Job&, size_t, size_t);

template <typename Count>
RangeWriter WriterFor(const Job& job) {
  const size_t row_bytes = job.row_bytes;
  if (row_bytes == 1) return WriteRuns<Broadcast<uint8_t>, Count>;
  if (row_bytes == 2) return WriteRuns<Broadcast<uint16_t>, Count>;
  if (row_bytes == 4) return WriteRuns<Broadcast<uint32_t>, Count>;
  if (row_bytes == 8) return WriteRuns<Broadcast<uint64_t>, Count>;
  if (row_bytes <= 16) return WriteRuns<Overlap<16>, Count>;
  if (row_bytes <= 32) return WriteRuns<Overlap<32>, Count>;
  if (row_bytes <= 64) return WriteRuns<Overlap<64>, Count>;
  if (job.streaming && row_bytes % kLineBytes == 0) return WriteRuns<Streamed, Count>;
  return WriteRuns<Exact, Count>;
}

// Runs the program wherever it fits well inside [begin, end), and leaves the rest to `write`.
void WriteRange(const Job& job, const Program& program, RangeWriter write, size_t begin,
                size_t end) {
  if (!program.shuffles.empty()) {
    const size_t first = CeilDiv(begin, program.bytes_out);
    const size_t last = std::min((std::max(end, kLineBytes) - kLineBytes) / program.bytes_out,
                                 (job.in.size - kLineBytes) / program.bytes_in);
    if (first < last) {
      write(job, begin, first * program.bytes_out);
      HANS_NPU_DISPATCH(hans_npu::cpu::repeat, Run)
      (program, job.in.data + first * program.bytes_in, job.out + first * program.bytes_out,
       last - first, job.streaming && program.bytes_out % kLineBytes == 0);
      begin = last * program.bytes_out;
    }
  }
  write(job, begin, end);
  if (job.streaming) FinishStreaming();
}

void RequireWholeBatches(Bytes in, const Counts& counts, size_t row_bytes, Bytes out) {
  const size_t rows_in = row_bytes == 0 ? 0 : in.size / row_bytes;
  const size_t batches = counts.rows() == 0 ? 0 : rows_in / counts.rows();
  size_t expected = 0;
  if (batches * counts.rows() * row_bytes != in.size ||
      __builtin_mul_overflow(batches * row_bytes, counts.total(), &expected) ||
      expected != out.size) {
    throw std::invalid_argument(
        std::to_string(in.size) + " and " + std::to_string(out.size) +
        " bytes are not equally many batches of " + std::to_string(counts.rows()) + " and " +
        std::to_string(counts.total()) + " rows of " + std::to_string(row_bytes) + " bytes");
  }
}

}  // namespace

void RepeatRows(Bytes in, const Counts& counts, size_t row_bytes, Bytes out, int threads) {
  RequireWholeBatches(in, counts, row_bytes, out);
  if (out.size == 0) return;
  const bool streaming = in.size + out.size >= kStreamingFromBytes &&
                         reinterpret_cast<uintptr_t>(out.data) % kLineBytes == 0;
  const Job job{
      in,       counts, row_bytes, out.data, counts.rows() * row_bytes, counts.total() * row_bytes,
      streaming};
  const Program program = Compile(counts, row_bytes, in.size / job.batch_in);
  const RangeWriter write =
      counts.width() == sizeof(int32_t) ? WriterFor<int32_t>(job) : WriterFor<int64_t>(job);

  // Tasks are ranges of the output, so one huge count is shared out like any other work. They are
  // cut at multiples of their size in the address space, which keeps them off each other's pages.
  size_t task_bytes = kMostTaskBytes;
  while (task_bytes > kLeastTaskBytes && out.size / task_bytes < kTasksPerThread * threads) {
    task_bytes /= 2;
  }
  const size_t lead =
      out.size <= task_bytes ? 0 : reinterpret_cast<uintptr_t>(out.data) % task_bytes;
  ParallelFor(CeilDiv(lead + out.size, task_bytes), threads, [&](size_t task, int /*worker*/) {
    WriteRange(job, program, write, std::max(task * task_bytes, lead) - lead,
               std::min((task + 1) * task_bytes - lead, out.size));
  });
}

}  // namespace hans_npu::cpu::repeat
