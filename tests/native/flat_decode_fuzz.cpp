// A damaged flat stream is refused or decoded, alike on every path, and no buffer is left.
#include <algorithm>
#include <optional>

#include "hans_npu/errors.h"
#include "op_cpu/flat/linear.h"
#include "tests/native/flat_data.h"

namespace hans_npu::testing {
namespace {

// The header, the entries and the side steer the decoder. Bases and body hold any bytes.
void Damage(Random& random, const flat::Layout& layout, Buffer& stream) {
  for (uint64_t wounds = 1 + random() % 3; wounds > 0; --wounds) {
    const uint64_t side_bytes = stream.size() - layout.side_at;
    const size_t at = random() % 2 == 0 && side_bytes != 0 ? layout.side_at + random() % side_bytes
                                                           : random() % (layout.bases_at + 2);
    stream[at] = random() % 2 == 0 ? random() : stream[at] ^ 1U << random() % 8;
  }
  if (random() % 8 == 0) {
    stream =
        Buffer(stream.begin(), stream.end() - static_cast<ptrdiff_t>(random() % stream.size()));
  }
}

}  // namespace

void FuzzOnce(Random& random) {
  const size_t rows = 1 + random() % 40;
  const size_t columns = 1 + random() % 600;
  const size_t row_bytes = columns * flat::kValueBytes;
  Buffer matrix = FlatMatrix(random, rows, columns);
  Buffer stream = FlatStream(matrix, rows, columns, 1);
  Damage(random, flat::LayoutOf(rows, columns), stream);

  const uint64_t row = random() % rows;
  Buffer index(sizeof(int64_t));
  StoreUnaligned(index.data(), row);
  const size_t batch = 1 + random() % 4;
  Buffer x(batch * row_bytes);
  std::optional<Buffer> verdict;
  ForEachPath([&] {
    Buffer out(matrix.size());
    const bool refused = Throws<CorruptData>([&] {
      cpu::flat::Decode({{Span(stream), rows, columns, 0, Span(out)}}, 1);
    });
    if (refused) out.clear();
    if (!verdict) verdict = out;
    CHECK(out == *verdict);

    Buffer gathered(row_bytes);
    const bool row_refused = Throws<CorruptData>([&] {
      cpu::flat::GatherRows(Span(stream), rows, columns, Span(index), Span(gathered), 1);
    });
    CHECK(refused ||
          (!row_refused && std::equal(gathered.begin(), gathered.end(), &out[row * row_bytes])));

    Buffer sums(batch * rows * flat::kValueBytes);
    CHECK(refused == Throws<CorruptData>([&] {
            cpu::flat::Linear(Span(stream), rows, columns, {}, batch, Span(x), {}, Span(sums), 1);
          }));
  });
}

}  // namespace hans_npu::testing
