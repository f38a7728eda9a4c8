// A damaged delta is refused. Applied without its check, as if its checksum were forged, it gives
// the same words on every path and leaves no buffer.
#include <optional>

#include "hans_npu/errors.h"
#include "tests/native/delta_data.h"

namespace hans_npu::testing {

void FuzzOnce(Random& random) {
  const dense::Layout layout = kDenseLayouts[random() % std::size(kDenseLayouts)];
  const size_t bytes = random() % 8 == 0 ? random() % 70000 : random() % 3000;
  Buffer base = SkewedWords(random, layout, bytes / layout.word_bytes);
  Buffer words = Changed(random, layout, base);
  const Buffer intact = DeltaOf(layout, words, base, 1).stream;
  Buffer stream = intact;
  const size_t blocks_at = delta::BlocksAt(base.size());
  if (stream.size() > blocks_at && random() % 4 != 0) {
    Buffer blocks(stream.begin() + static_cast<ptrdiff_t>(blocks_at), stream.end());
    Damage(random, blocks);
    blocks.resize(stream.size() - blocks_at);
    std::copy(blocks.begin(), blocks.end(), &stream[blocks_at]);
  } else {
    Damage(random, stream);
  }

  std::optional<Buffer> verdict;
  ForEachPath([&] {
    CHECK((stream != intact) == Throws<CorruptData>([&] {
            cpu::delta::Check({{layout, Span(stream), Span(base)}}, 1);
          }));
    Buffer held = base;
    if (Throws<std::exception>([&] {
          cpu::delta::Apply({{layout, Span(stream), Span(held), Span(held)}}, 1);
        })) {
      CHECK(held == base);
    }
    if (!verdict) verdict = held;
    CHECK(held == *verdict);
  });
}

}  // namespace hans_npu::testing
