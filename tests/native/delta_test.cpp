// Every path writes the scalar path's bytes, applies them, and knows their base.
#include "tests/native/delta_data.h"

namespace hans_npu::testing {
namespace {

using cpu::delta::Verdict;

void CheckRoundTrip(Random& random, const dense::Layout& layout, size_t count) {
  Buffer base = SkewedWords(random, layout, count);
  Buffer words = Changed(random, layout, base);
  Buffer expected;
  bool rivalled = false;
  ForEachPath([&] {
    Delta made = DeltaOf(layout, words, base, 1 + random() % 3);
    if (expected.empty()) expected = made.stream;
    CHECK(made.stream == expected);
    rivalled = made.rivalled;
    const Bytes stream = Span(made.stream);
    const auto verdicts =
        cpu::delta::Check({{layout, stream, Span(base)}, {layout, stream, Span(words)}}, 2);
    CHECK(verdicts[0] == Verdict::kChanges);
    CHECK((verdicts[1] == Verdict::kWrongBase) == (words != base));
    Buffer fresh(words.size());
    Buffer held = base;
    cpu::delta::Apply(
        {{layout, stream, Span(base), Span(fresh)}, {layout, stream, Span(held), Span(held)}}, 2);
    CHECK(fresh == words && held == words);
  });
  CHECK(expected.size() <= delta::StreamBound(words.size()));
  Buffer no_table;
  CHECK(rivalled || expected.size() - delta::kHeaderBytes <=
                        DenseStream(layout, words, 64, no_table, 1).size());
}

}  // namespace
}  // namespace hans_npu::testing

int main() {
  using namespace hans_npu;
  testing::Random random(0);
  for (const dense::Layout& layout : testing::kDenseLayouts) {
    const size_t block = delta::kBlockBytes / layout.word_bytes;
    for (const size_t count : {size_t{0}, size_t{1}, size_t{7}, size_t{255}, size_t{513}, block - 1,
                               block, block + 1, 3 * block + 77}) {
      testing::CheckRoundTrip(random, layout, count);
    }
  }
  testing::CheckRoundTrip(random, {8, dense::Arrangement::kWideFloat}, 33 * 4096 + 1);
}
