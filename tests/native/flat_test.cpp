// Every path writes the scalar path's flat stream, reads it back, and multiplies by it exactly.
#include <optional>

#include "op_cpu/flat/linear.h"
#include "tests/native/flat_data.h"

namespace hans_npu::testing {
namespace {

void CheckRoundTrip(Random& random, size_t rows, size_t columns) {
  Buffer matrix = FlatMatrix(random, rows, columns);
  const size_t first = random() % rows;
  const Buffer tail(matrix.begin() + static_cast<ptrdiff_t>(first * columns * flat::kValueBytes),
                    matrix.end());
  std::optional<Buffer> scalars;
  ForEachPath([&] {
    Buffer stream = FlatStream(matrix, rows, columns, scalars ? 3 : 1);
    if (!scalars) scalars = stream;
    CHECK(stream == *scalars);
    Buffer out(tail.size());
    cpu::flat::Decode({{Span(stream), rows, columns, first, Span(out)}}, 2);
    CHECK(out == tail);
  });
}

uint16_t Bfloat16Of(int number) {
  const auto value = static_cast<float>(number);
  const auto bits = LoadUnaligned<uint32_t>(&value);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// Small integers, whose sums are exact in any order. Rare zeros make exceptions.
Buffer Integers(Random& random, std::vector<int>& numbers) {
  Buffer values(numbers.size() * flat::kValueBytes);
  const uint32_t one_zero_in = random() % 2 == 0 ? 3 : 300;
  for (size_t at = 0; at < numbers.size(); ++at) {
    const int magnitude = random() % one_zero_in == 0 ? 0 : 1 + static_cast<int>(random() % 9);
    numbers[at] = random() % 2 == 0 ? magnitude : -magnitude;
    StoreUnaligned(&values[at * flat::kValueBytes], Bfloat16Of(numbers[at]));
  }
  return values;
}

void CheckProduct(Random& random, std::vector<int64_t> sizes, size_t width, size_t columns) {
  std::vector<size_t> group_of_row;
  for (size_t group = 0; group < sizes.size(); ++group) {
    group_of_row.insert(group_of_row.end(), sizes[group], group);
  }
  const size_t batch = group_of_row.size();
  const size_t rows = sizes.size() * width;
  std::vector<int> x(batch * columns);
  std::vector<int> weight(rows * columns);
  std::vector<int> bias(rows);
  Buffer x_values = Integers(random, x);
  Buffer weight_values = Integers(random, weight);
  Buffer bias_values = Integers(random, bias);
  Buffer expected(batch * width * flat::kValueBytes);
  for (size_t at = 0; at < batch * width; ++at) {
    const size_t row = group_of_row[at / width] * width + at % width;
    int sum = bias[row];
    for (size_t k = 0; k < columns; ++k)
      sum += x[at / width * columns + k] * weight[row * columns + k];
    StoreUnaligned(&expected[at * flat::kValueBytes], Bfloat16Of(sum));
  }
  Buffer stream = FlatStream(weight_values, rows, columns, 1);
  const Bytes size_bytes = {reinterpret_cast<uint8_t*>(sizes.data()),
                            sizes.size() * sizeof(int64_t)};
  ForEachPath([&] {
    Buffer out(expected.size());
    cpu::flat::Linear(Span(stream), width, columns, size_bytes, batch, Span(x_values),
                      Span(bias_values), Span(out), 2);
    CHECK(out == expected);
  });
}

}  // namespace
}  // namespace hans_npu::testing

int main() {
  using namespace hans_npu::testing;
  Random random(1);
  for (int round = 0; round < 60; ++round)
    CheckRoundTrip(random, 1 + random() % 50, random() % 700);
  CheckRoundTrip(random, 300, 2100);
  for (int64_t batch = 1; batch <= 18; ++batch) {
    CheckProduct(random, {batch}, 1 + random() % 70, 1 + random() % 700);
    CheckProduct(random, {batch % 3, 0, batch}, 1 + random() % 40, 64 * (1 + random() % 9));
  }
  CheckProduct(random, {150}, 40, 300);
}
