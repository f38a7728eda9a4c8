// The vector steps of the HANS codec. They check nothing: their callers have.
#pragma once

#include <array>
#include <cstdint>

#include "hans_npu/bytes.h"
#include "hans_npu/hans_format.h"
#include "op_cpu/hans/ranking.h"
#include "op_cpu/path.h"

namespace hans_npu::cpu::hans {

using namespace hans_npu::hans;

// Whole groups of values, and the place of their low bytes.
struct Run {
  uint8_t* values;
  uint8_t* mantissa;
  uint64_t groups;
  uint32_t item_bytes;
  bool streaming;  // Whichever of the two is written is aligned, and may bypass the cache.
};

// What a core carries from tile to tile, laid out as the tail of its payload.
struct alignas(64) Tail {
  uint8_t states[kTileGroups][kBlockBytes];
  int32_t counters[kTileGroups];
};
static_assert(sizeof(Tail) == kTailBytes);

// How the encoder packed each group of a tile.
struct Packing {
  uint16_t widths[kTileGroups];
  uint16_t full[kTileGroups];
};

using Counts = std::array<uint64_t, kSymbols>;

HANS_NPU_DECLARE_PER_PATH(
    // Adds the symbols of `count` values, fewer than 2^32, to `counts`.
    void CountSymbols(const uint8_t* values, uint64_t count, uint32_t item_bytes, Counts& counts);

    // Writes a tile's mantissa, and its blocks and widths after the `used` bytes of a slot. Returns
    // the bytes added; or 0, with `tail` and the slot unchanged, if the tile does not fit.
    uint64_t PackTile(const Run& tile, const SymbolMap& ranks, Tail& tail, Bytes slot,
                      uint64_t used);

    // Writes a tile's values and undoes its step of the states. Its blocks end at `blocks_end`.
    void UnpackTile(const Run& tile, const ByteMap& symbols, const Packing& packing, Tail& tail,
                    const uint8_t* blocks_end);

    // memmove of whole blocks to a lower address.
    void MoveDown(Bytes blocks, uint8_t* to, bool streaming);

    void SplitRaw(const Run& run, uint8_t* symbols);
    void JoinRaw(const Run& run, const uint8_t* symbols);)

}  // namespace hans_npu::cpu::hans
