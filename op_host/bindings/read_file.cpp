// Reads a file on several threads: one alone copies from the page cache slower than they decode.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "hans_npu/errors.h"
#include "hans_npu/integer.h"
#include "op_cpu/parallel.h"
#include "op_host/bindings/bindings.h"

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

// Returns errno, or 0 once `into` is full.
int Read(int descriptor, uint64_t at, Bytes into, int threads) {
  try {
    cpu::ParallelFor(CeilDiv(into.size, kPieceBytes), threads, [&](size_t piece, int) {
      const size_t start = piece * kPieceBytes;
      ReadPiece(descriptor, at + start,
                {into.data + start, std::min(kPieceBytes, into.size - start)});
    });
  } catch (const std::system_error& error) {
    return error.code().value();
  }
  return 0;
}

}  // namespace

HANS_NPU_BINDINGS(ReadFile) { module.def("read_file", &Read, WithoutGil()); }

}  // namespace hans_npu::file
