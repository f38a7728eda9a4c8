// Every path writes the scalar path's bytes, reads them back, and multiplies by them.
#include <algorithm>
#include <cmath>

#include "op_cpu/dense/linear.h"
#include "tests/native/dense_data.h"

namespace hans_npu::testing {
namespace {

using dense::Arrangement;
using dense::kBlockWords;
using dense::Layout;

// Returns whether the stream is much smaller than the words.
bool CheckRoundTrip(Random& random, const Layout& layout, size_t count) {
  Buffer words = SkewedWords(random, layout, count);
  Buffer table = random() % 3 == 0 ? ArbitraryTable(random) : Buffer();
  const size_t first = random() % (count + 1);
  Buffer expected;
  ForEachPath([&] {
    Buffer stream = DenseStream(layout, words, 64, table, 1 + random() % 3);
    if (expected.empty()) expected = stream;
    CHECK(stream == expected);
    Buffer whole(words.size());
    Buffer tail(words.size() - first * layout.word_bytes);
    cpu::dense::Decode(
        {{layout, Span(stream), 0, Span(whole)}, {layout, Span(stream), first, Span(tail)}}, 2);
    CHECK(whole == words);
    CHECK(std::equal(tail.rbegin(), tail.rend(), words.rbegin()));
  });
  return expected.size() < words.size() * 3 / 4;
}

// Small whole numbers, whose products and sums are exact in any order.
Buffer AsFloats(const Layout& layout, const std::vector<int>& numbers) {
  Buffer words(numbers.size() * layout.word_bytes);
  for (size_t at = 0; at < numbers.size(); ++at) {
    const auto value = static_cast<float>(numbers[at]);
    auto bits = LoadUnaligned<uint32_t>(&value);
    if (layout.arrangement == Arrangement::kHalf) {
      const float scaled = std::abs(value) * 0x1p-112F;
      bits = (bits & 0x80000000) | LoadUnaligned<uint32_t>(&scaled) << 3;
    }
    bits >>= 32 - 8 * layout.word_bytes;
    std::memcpy(&words[at * layout.word_bytes], &bits, layout.word_bytes);
  }
  return words;
}

void CheckLinear(Random& random, const Layout& layout, size_t batch, size_t rows, size_t columns) {
  std::vector<int> x(batch * columns);
  std::vector<int> weight(rows * columns);
  for (int& number : x) number = static_cast<int>(random() % 9) - 4;
  for (int& number : weight) number = static_cast<int>(random() % 41) - 20;
  Buffer x_words = AsFloats(layout, x);
  Buffer weight_words = AsFloats(layout, weight);
  Buffer fitted;
  Buffer stream = DenseStream(layout, weight_words, columns, fitted, 1);
  ForEachPath([&] {
    Buffer out(batch * rows * sizeof(float));
    cpu::dense::Linear(layout, Span(stream), rows, columns, {}, batch, Span(x_words), Span(out), 2);
    for (size_t at = 0; at < batch * rows; ++at) {
      int sum = 0;
      for (size_t k = 0; k < columns; ++k) {
        sum += x[at / rows * columns + k] * weight[at % rows * columns + k];
      }
      CHECK(LoadUnaligned<float>(&out[at * sizeof(float)]) == static_cast<float>(sum));
    }
  });
}

// Streams of every layout, from empty to several runs long, whose blocks straddle the chunks.
void CheckSupplied(Random& random, uint64_t chunk_bytes, int threads) {
  std::vector<Buffer> words;
  std::vector<Buffer> streams;
  std::vector<Buffer> outs;
  std::vector<cpu::dense::SuppliedJob> jobs;
  for (const Layout& layout : kDenseLayouts) {
    const size_t bytes = words.size() % 4 == 1 ? 3 << 20 : words.size() * (random() % 50000);
    Buffer fitted;
    words.push_back(SkewedWords(random, layout, bytes / layout.word_bytes));
    streams.push_back(DenseStream(layout, words.back(), 64, fitted, 1));
    jobs.push_back({layout, streams.back().size(), Span(outs.emplace_back(words.back().size()))});
  }
  const auto fetch = [&](size_t stream, uint64_t at, Bytes into) {
    CHECK(at % chunk_bytes == 0 && at + into.size <= streams[stream].size());
    std::copy_n(&streams[stream][at], into.size, into.data);
  };
  cpu::dense::DecodeSupplied(jobs, {chunk_bytes, fetch}, threads);
  CHECK(outs == words);
}

}  // namespace
}  // namespace hans_npu::testing

int main() {
  using namespace hans_npu::testing;
  Random random(1);
  int shrunk = 0;
  for (const Layout& layout : kDenseLayouts) {
    for (const size_t count : {0U, 1U, 63U, 64U, 65U, 999U, 5000U, kBlockWords - 1, kBlockWords,
                               kBlockWords + 1, 5 * kBlockWords + 77}) {
      shrunk += CheckRoundTrip(random, layout, count) ? 1 : 0;
    }
  }
  CHECK(shrunk >= 20);  // Or the tiers would hardly have run.
  // Past the size from which stores stream.
  CheckRoundTrip(random, {8, Arrangement::kWideFloat}, hans_npu::cpu::kStreamingFromBytes / 8 + 5);

  CheckSupplied(random, 1000, 3);
  CheckSupplied(random, 256 << 10, 1);

  for (const Layout layout : {Layout{2, Arrangement::kWideFloat}, Layout{2, Arrangement::kHalf},
                              Layout{4, Arrangement::kWideFloat}}) {
    for (size_t batch = 1; batch <= 7; ++batch) {
      CheckLinear(random, layout, batch, 1 + random() % 90, batch % 2 == 0 ? 576 : random() % 1100);
      // Rows that span blocks, and that blocks cut in the middle of a strip.
      CheckLinear(random, layout, batch, 2 + random() % 6, 64 * (17 + random() % 600));
    }
  }
}
