#include <cstring>
#include <stdexcept>

#include "op_cpu/flat/codec.h"
#include "op_cpu/flat/pieces.h"
#include "op_cpu/flat/tasks.h"

namespace hans_npu::cpu::flat {
namespace {

// Where a task may write its sides: past those of the tiles before it, even if all are wide.
uint64_t FurthestSideAt(const Layout& layout, uint64_t piece) {
  return layout.side_at + (BodyAt(layout, piece) - layout.body_at) / kSlabPlanes;
}

// Moves a task's sides down to `to`, and returns where they then end.
uint64_t CloseGap(const Layout& layout, uint8_t* stream, Run pieces, uint64_t end, uint64_t to) {
  const uint64_t from = FurthestSideAt(layout, pieces.first);
  std::memmove(stream + to, stream + from, end - from);
  for (uint64_t at = pieces.first; at < pieces.end; ++at) {
    const uint64_t piece = at % BandPieces(layout);
    if (piece == layout.band_tiles) continue;
    uint8_t* word = stream + EntryAt(layout, at / BandPieces(layout), piece);
    Entry entry = UnpackEntry(LoadUnaligned<uint64_t>(word));
    entry.side_at -= from - to;
    StoreUnaligned(word, PackEntry(entry));
  }
  return to + end - from;
}

void WriteHeaderAndPadding(const Layout& layout, uint8_t* stream, uint64_t bytes) {
  StoreUnaligned(stream, Header{kSignature, layout.rows, layout.columns, bytes});
  const uint64_t bases_end = layout.bases_at + layout.rows * layout.band_tiles;
  std::memset(stream + bases_end, 0, layout.body_at - bases_end);
  const uint64_t edge_end = EdgeAt(layout, layout.rows);
  std::memset(stream + edge_end, 0, layout.side_at - edge_end);
}

}  // namespace

std::vector<uint64_t> Encode(const std::vector<EncodeJob>& jobs, int threads,
                             const Meanwhile& meanwhile) {
  std::vector<Layout> layouts;
  std::vector<uint64_t> sizes;
  std::vector<Task> tasks;
  for (const EncodeJob& job : jobs) {
    const Layout layout = CheckedLayout(job.rows, job.columns);
    if (job.matrix.size != job.rows * job.columns * kValueBytes ||
        job.stream.size < StreamBound(layout)) {
      throw std::invalid_argument("the matrix or the stream does not suit the shape");
    }
    AddTasks(tasks, layouts.size(), PiecesOf(layout, {0, job.rows}));
    layouts.push_back(layout);
    sizes.push_back(layout.side_at);
  }

  std::vector<uint64_t> side_ends(tasks.size());
  const auto encode = [&](size_t index, int /*worker*/) {
    const auto& [job, pieces] = tasks[index];
    side_ends[index] = HANS_NPU_DISPATCH(flat, EncodePieces)(
        layouts[job], jobs[job].matrix.data, pieces, jobs[job].stream.data,
        FurthestSideAt(layouts[job], pieces.first));
  };
  ParallelFor(tasks.size(), threads, encode, meanwhile);

  for (size_t index = 0; index < tasks.size(); ++index) {
    const auto& [job, pieces] = tasks[index];
    sizes[job] =
        CloseGap(layouts[job], jobs[job].stream.data, pieces, side_ends[index], sizes[job]);
  }
  for (size_t job = 0; job < jobs.size(); ++job) {
    WriteHeaderAndPadding(layouts[job], jobs[job].stream.data, sizes[job]);
  }
  return sizes;
}

}  // namespace hans_npu::cpu::flat
