// The CPU repeat_interleave against a row-by-row copy, on buffers with no byte to spare.
#include <limits>
#include <stdexcept>

#include "op_cpu/repeat/repeat.h"
#include "tests/native/check.h"

namespace hans_npu::testing {
namespace {

using cpu::repeat::Counts;
using cpu::repeat::RepeatRows;

size_t Pick(Random& random, std::initializer_list<size_t> choices) {
  return choices.begin()[random() % choices.size()];
}

Buffer Pack(const std::vector<int64_t>& counts, size_t width) {
  Buffer packed(counts.size() * width);
  for (size_t row = 0; row < counts.size(); ++row) {
    std::memcpy(&packed[row * width], &counts[row], width);
  }
  return packed;
}

void CheckRefusals(Random& random, std::vector<int64_t> counts, size_t width) {
  counts[random() % counts.size()] = -1 - static_cast<int64_t>(random() % 1000);
  Buffer negative = Pack(counts, width);
  CHECK(Throws<std::invalid_argument>([&] { Counts(Span(negative), width, 2); }));

  counts.assign(counts.size() + 1, 1);
  counts[random() % counts.size()] = std::numeric_limits<int64_t>::max();
  Buffer overflowing = Pack(counts, sizeof(int64_t));
  CHECK(Throws<std::invalid_argument>([&] { Counts(Span(overflowing), sizeof(int64_t), 2); }));
}

}  // namespace

void FuzzOnce(Random& random) {
  constexpr size_t kAboutBytes = 200'000;
  const size_t row_bytes = 1 + random() % Pick(random, {2, 8, 17, 70, 70'000});
  const size_t most_rows = std::max<size_t>(kAboutBytes / 4 / row_bytes, 1);
  const size_t rows = 1 + random() % std::min(Pick(random, {1, 4, 40, 5000}), most_rows);
  std::vector<int64_t> counts(rows);
  const size_t limit = Pick(random, {2, 5, 20});
  for (int64_t& count : counts) count = random() % limit;
  if (random() % 4 == 0) counts[random() % rows] = random() % (kAboutBytes / row_bytes);

  const size_t width = Pick(random, {sizeof(int32_t), sizeof(int64_t)});
  Buffer packed = Pack(counts, width);
  const Counts checked(Span(packed), width, 2);
  const size_t batch_bytes = std::max<size_t>(checked.total(), rows) * row_bytes;
  Buffer in((1 + random() % (1 + kAboutBytes / batch_bytes)) * rows * row_bytes);
  for (uint8_t& byte : in) byte = random();

  Buffer expected;
  for (size_t row = 0; row < in.size() / row_bytes; ++row) {
    for (int64_t copy = 0; copy < counts[row % rows]; ++copy) {
      expected.insert(expected.end(), &in[row * row_bytes], &in[row * row_bytes] + row_bytes);
    }
  }
  ForEachPath([&] {
    Buffer out(expected.size());
    RepeatRows(Span(in), checked, row_bytes, Span(out), 1 + random() % 3);
    CHECK(out == expected);
  });

  Buffer too_long(expected.size() + 1);
  CHECK(Throws<std::invalid_argument>(
      [&] { RepeatRows(Span(in), checked, row_bytes, Span(too_long), 1); }));
  CheckRefusals(random, counts, width);
}

}  // namespace hans_npu::testing
