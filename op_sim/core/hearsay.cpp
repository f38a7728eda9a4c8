#include "op_sim/core/hearsay.h"

#include <algorithm>

namespace hans_npu::sim {
namespace {

template <typename News>
auto PlaceOf(News& news, uint32_t core) {
  return std::lower_bound(news.begin(), news.end(), core,
                          [](const auto& entry, uint32_t index) { return entry.first < index; });
}

void Add(Hearsay::News& news, uint32_t core, const Finished& finished) {
  const auto place = PlaceOf(news, core);
  if (place == news.end() || place->first != core) {
    news.emplace(place, core, finished);
  } else {
    Advance(place->second, finished);
  }
}

}  // namespace

void Hearsay::Tell(News& news, uint32_t core, const Clock& clock) const {
  for (const auto& [other, finished] : kept_[clock.heard]) Add(news, other, finished);
  Add(news, core, clock.finished);
}

uint32_t Hearsay::Keep(News news) {
  kept_.push_back(std::move(news));
  return kept_.size() - 1;
}

uint32_t Hearsay::Join(uint32_t first, uint32_t second) {
  if (first == second || first == 0 || second == 0) return std::max(first, second);
  News both = kept_[first];
  for (const auto& [core, finished] : kept_[second]) Add(both, core, finished);
  if (both == kept_[first]) return first;
  return both == kept_[second] ? second : Keep(std::move(both));
}

const Finished* Hearsay::Of(uint32_t heard, uint32_t core) const {
  const News& news = kept_[heard];
  const auto place = PlaceOf(news, core);
  return place != news.end() && place->first == core ? &place->second : nullptr;
}

}  // namespace hans_npu::sim
