// Damages a good stream. Every path must stay inside its buffers and reach the same verdict.
#include <optional>

#include "hans_npu/errors.h"
#include "op_cpu/hans/header.h"
#include "tests/native/hans_streams.h"

namespace hans_npu::testing {
namespace {

using namespace hans;

uint32_t NastyWord(Random& random, uint32_t was) {
  const uint32_t step = 1U << random() % 14;
  const uint32_t choices[] = {0,          1,          9,          17,         0x7FFFFFFF,
                              0x80000000, 0xFFFFFFFF, was + step, was - step, uint32_t(random())};
  return choices[random() % std::size(choices)];
}

void DamageWord(Random& random, Buffer& buffer, uint64_t at) {
  if (at > buffer.size() || buffer.size() - at < sizeof(uint32_t)) return;
  StoreUnaligned(&buffer[at], NastyWord(random, LoadUnaligned<uint32_t>(&buffer[at])));
}

void Truncate(Random& random, Buffer& buffer) {
  const uint64_t cut = random() % (1 + (random() % 2 ? buffer.size() : buffer.size() % 200));
  buffer = Buffer(buffer.begin(), buffer.end() - cut);
}

// Random bytes would rarely get past the header's checks, so most damage is aimed.
void Damage(Random& random, HansBuffers& stream, bool& reshuff, uint64_t& count) {
  const auto header = LoadUnaligned<cpu::hans::Header>(stream.fixed.data());
  const uint32_t cores = header[kCoresWord];
  const uint32_t core = random() % cores;
  const uint64_t payload = header[kPayloadBytesWord + core];
  const uint64_t start = reshuff
                             ? kHeaderBytes + cpu::hans::SumBefore(header, kPayloadBytesWord, core)
                             : SlotOffset(stream.fixed.size() - kHeaderBytes, cores, core);
  const uint64_t end = start + payload;
  const uint64_t word = random() % kTileGroups * sizeof(uint32_t);

  for (int blows = 1 + random() % 2; blows > 0; --blows) {
    switch (random() % 13) {
      case 0:
        DamageWord(random, stream.fixed, random() % (kOverflowWord + 1) * sizeof(uint32_t));
        break;
      case 1:
        DamageWord(random, stream.fixed, (kPayloadBytesWord + core) * sizeof(uint32_t));
        break;
      case 2:
        DamageWord(random, stream.fixed, (kSpilledWord + core) * sizeof(uint32_t));
        break;
      case 3:
        DamageWord(random, stream.fixed, end - kCountersBytes + word);
        break;
      case 4:
        DamageWord(random, stream.fixed, end - kTailBytes - kWidthsBytes + word / 2);
        break;
      case 5: {  // A legal but wrong width.
        const uint64_t at = end - kTailBytes - kWidthsBytes + word / 2;
        if (at < stream.fixed.size()) stream.fixed[at] = 1 + random() % kMaxWidth;
        break;
      }
      case 6:
        for (int hit = 0; hit < 20; ++hit) {
          DamageWord(random, stream.fixed, start + random() % (payload + 1));
        }
        break;
      case 7:
        DamageWord(random, stream.pdf, 4 * word);
        break;
      case 8:
        Truncate(random, stream.fixed);
        break;
      case 9:
        Truncate(random, random() % 2 ? stream.var : stream.mantissa);
        break;
      case 10:
        reshuff = !reshuff;
        break;
      case 11:  // Every group then claims a block, which can be more than the payload holds.
        if (payload != 0 && end <= stream.fixed.size()) {
          std::memset(&stream.fixed[end - kCountersBytes], 0, kCountersBytes);
        }
        break;
      default:
        count = random() % 2 ? count + random() % 100 : random() % (count + 1);
    }
  }
}

}  // namespace

void FuzzOnce(Random& random) {
  uint64_t count = random() % (random() % 4 ? 20'000 : 140'000);
  HansCase made = RandomHansCase(random, count);
  HansBuffers stream = EncodeHans(made, 1);
  // With no slack after the stream, any read past it is caught.
  const auto [fixed_used, var_used] = cpu::hans::UsedBytes(Span(stream.fixed));
  if (made.reshuff) stream.fixed = Buffer(stream.fixed.begin(), stream.fixed.begin() + fixed_used);
  stream.var = Buffer(stream.var.begin(), stream.var.begin() + var_used);
  Damage(random, stream, made.reshuff, count);

  std::vector<std::optional<Buffer>> verdicts;
  ForEachPath([&] {
    Buffer out(count * made.item_bytes);
    try {
      cpu::hans::Decode(stream.View(made.reshuff), Span(out), made.item_bytes, 1);
      verdicts.emplace_back(out);
    } catch (const CorruptData&) {
      verdicts.emplace_back();
    } catch (const std::invalid_argument&) {
      verdicts.emplace_back();
    }
    CHECK(verdicts.back() == verdicts.front());
  });
}

}  // namespace hans_npu::testing
