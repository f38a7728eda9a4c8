// Reads a file on several threads: one alone copies from the page cache slower than they decode.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "hans_npu/errors.h"
#include "hans_npu/integer.h"
#include "op_cpu/dense/codec.h"
#include "op_cpu/parallel.h"
#include "op_host/bindings/bindings.h"
#include "op_host/bindings/dense_layout.h"
#include "op_host/bindings/jobs.h"

namespace hans_npu::file {
namespace {

constexpr size_t kPieceBytes = size_t{256} << 10;

void ReadPiece(int descriptor, uint64_t at, Bytes into) {
  for (size_t done = 0; done < into.size;) {
    const ssize_t count =
        pread(descriptor, into.data + done, into.size - done, static_cast<off_t>(at + done));
    if (count > 0) {
      done += count;
    } else if (count == 0) {
      throw CorruptData("the file was truncated while it was open");
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category());
    }
  }
}

// Returns errno, or 0 if `read` succeeds.
template <typename Read>
int ErrorOf(Read read) {
  const py::gil_scoped_release released;
  try {
    read();
  } catch (const std::system_error& error) {
    return error.code().value();
  }
  return 0;
}

int Read(int descriptor, int threads, uint64_t at, Bytes into) {
  return ErrorOf([&] {
    cpu::ParallelFor(CeilDiv(into.size, kPieceBytes), threads, [&](size_t piece, int) {
      const size_t start = piece * kPieceBytes;
      ReadPiece(descriptor, at + start,
                {into.data + start, std::min(kPieceBytes, into.size - start)});
    });
  });
}

// Where a payload starts in the file, and the seed and checksum of each of its chunks.
using Stored = std::pair<uint64_t, std::vector<std::pair<uint64_t, uint64_t>>>;

// `hash` should be native: a Python frame on a borrowed thread maps and unmaps memory every time.
int DecodeDense(int descriptor, int threads,
                const std::vector<std::tuple<dense::Layout, uint64_t, Bytes>>& jobs,
                const std::vector<Stored>& stored, uint64_t chunk_bytes, const py::function& hash) {
  const auto fetch = [&](size_t job, uint64_t at, Bytes into) {
    const auto& [start, checks] = stored.at(job);
    ReadPiece(descriptor, start + at, into);
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    for (uint64_t done = 0; done < into.size; done += chunk_bytes) {
      const auto [seed, checksum] = checks.at((at + done) / chunk_bytes);
      const auto size = static_cast<ssize_t>(std::min(chunk_bytes, into.size - done));
      const auto chunk = py::memoryview::from_memory(into.data + done, size);
      if (hash(chunk, seed).cast<uint64_t>() != checksum) {
        throw CorruptData("a chunk does not match its checksum");
      }
    }
  };
  return ErrorOf([&] {
    cpu::dense::DecodeSupplied(JobsOf<cpu::dense::SuppliedJob>(jobs), {chunk_bytes, fetch},
                               threads);
  });
}

}  // namespace

HANS_NPU_BINDINGS(ReadFile) {
  module.def("read_file", &Read);
  module.def("dense_decode_file", &DecodeDense);
}

}  // namespace hans_npu::file
