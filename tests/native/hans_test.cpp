// Every path, on any number of threads, writes the scalar path's bytes and reads them back.
#include <optional>

#include "tests/native/hans_streams.h"

using namespace hans_npu;
using namespace hans_npu::testing;

namespace {

void CheckAllPaths(HansCase made, int threads) {
  std::optional<HansBuffers> expected;
  ForEachPath([&] {
    if (!expected) expected = EncodeHans(made, 1);
    CHECK(EncodeHans(made, threads) == *expected);
    Buffer restored(made.values.size(), 0xA5);
    cpu::hans::Decode(expected->View(made.reshuff), Span(restored), made.item_bytes, threads);
    CHECK(restored == made.values);
  });
}

}  // namespace

int main() {
  Random random(1);
  for (const uint64_t boundary : {1, 64, 4096, 8192, 32768, 65536}) {
    for (const uint64_t count : {boundary - 1, boundary, boundary + 1}) {
      for (int repeat = 0; repeat < 4; ++repeat) CheckAllPaths(RandomHansCase(random, count), 2);
    }
  }
  for (int repeat = 0; repeat < 24; ++repeat) {
    CheckAllPaths(RandomHansCase(random, random() % 700'000), 2 + repeat % 4);
  }

  // Several tasks for each thread of the histogram, and scratch slots that are used again.
  HansCase large = RandomHansCase(random, 5'500'001);
  large.cores = 5;
  large.reshuff = large.statistic = true;
  large.fixed_bytes = hans::FixedBytes(5'500'001, large.cores, true);
  CheckAllPaths(large, 3);
}
