// Usage: NAME_fuzz [CASES [FIRST_SEED]]. Each case has its own seed, so a failure replays alone.
#include <unistd.h>

#include <csignal>
#include <string>

#include "tests/native/check.h"

namespace {

constexpr uint64_t kDefaultCases = 400;
char replay_hint[256];

void PrintReplayHint(int /*signal*/) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, replay_hint, strlen(replay_hint));
}

}  // namespace

int main(int argc, char** argv) {
  const uint64_t cases = argc > 1 ? std::stoull(argv[1]) : kDefaultCases;
  const uint64_t first = argc > 2 ? std::stoull(argv[2]) : 0;
  std::signal(SIGABRT, PrintReplayHint);
  for (uint64_t seed = first; seed < first + cases; ++seed) {
    std::snprintf(replay_hint, sizeof replay_hint, "replay with: %s 1 %s\n", argv[0],
                  std::to_string(seed).c_str());
    hans_npu::testing::Random random(seed);
    hans_npu::testing::FuzzOnce(random);
  }
}
