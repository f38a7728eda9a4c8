// A damaged dense stream is refused or decoded, alike on every path, and no buffer is left.
#include <optional>

#include "hans_npu/errors.h"
#include "op_cpu/dense/linear.h"
#include "tests/native/dense_data.h"

namespace hans_npu::testing {

void FuzzOnce(Random& random) {
  const dense::Layout layout = kDenseLayouts[random() % std::size(kDenseLayouts)];
  const size_t columns = random() % 4 == 0 ? 64 * (1 + random() % 3) : 1 + random() % 200;
  const size_t rows = 1 + random() % (random() % 4 == 0 ? 300 : 20);
  Buffer words = SkewedWords(random, layout, rows * columns);
  Buffer table = random() % 4 == 0 ? ArbitraryTable(random) : Buffer();
  Buffer stream = DenseStream(layout, words, columns, table, 1);
  Damage(random, stream);

  const size_t row_bytes = columns * layout.word_bytes;
  Buffer index(sizeof(int64_t));
  const uint64_t row = random() % rows;
  StoreUnaligned(index.data(), row);
  std::optional<Buffer> verdict;
  ForEachPath([&] {
    Buffer out(words.size());
    const bool refused = Throws<CorruptData>([&] {
      cpu::dense::Decode({{layout, Span(stream), 0, Span(out)}}, 1);
    });
    if (refused) out.clear();
    if (!verdict) verdict = out;
    CHECK(out == *verdict);

    Buffer supplied(words.size());
    const uint64_t chunk_bytes = 1 + random() % 5000;
    const auto fetch = [&](size_t /*stream*/, uint64_t at, Bytes into) {
      CHECK(at % chunk_bytes == 0 && at + into.size <= stream.size());
      CHECK(into.size % chunk_bytes == 0 || at + into.size == stream.size());
      std::copy_n(stream.data() + at, into.size, into.data);
    };
    const bool supply_refused = Throws<CorruptData>([&] {
      cpu::dense::DecodeSupplied({{layout, stream.size(), Span(supplied)}}, {chunk_bytes, fetch},
                                 1);
    });
    // It may refuse more: a stream that goes on past the words asked for.
    CHECK(supply_refused || (!refused && supplied == out));

    Buffer gathered(row_bytes);
    const bool row_refused = Throws<CorruptData>([&] {
      cpu::dense::GatherRows(layout, Span(stream), rows, columns, Span(index), Span(gathered), 1);
    });
    CHECK(refused ||
          (!row_refused && std::equal(gathered.begin(), gathered.end(), &out[row * row_bytes])));

    if (!dense::HasOffsets(layout.arrangement) || layout.word_bytes > sizeof(float)) return;
    Buffer sums(rows * sizeof(float));
    CHECK(refused == Throws<CorruptData>([&] {
            cpu::dense::Linear(layout, Span(stream), rows, columns, {}, 1, Span(gathered),
                               Span(sums), 1);
          }));
  });
}

}  // namespace hans_npu::testing
