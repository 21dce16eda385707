#include "core/tiles/parts.hpp"

#include <stdexcept>

namespace svcca {

PartLayout::PartLayout(const Parts& given, Index set_samples, Index unit) : samples(set_samples) {
  if (given.whole()) {
    parts = {{{0, samples}, {0, samples}}};
    subsets = {1};
    places = samples;
    return;
  }
  subsets = given.subsets;
  Index first = 0;
  for (const Index count : given.sizes) {
    if (count < 1) throw std::invalid_argument("has a part with no samples");
    const Index room = ceil_div(count, unit) * unit;
    parts.push_back({{first, count}, {places, room}});
    first += count;
    places += room;
  }
  if (first != samples || part_count() > kMostParts || subset_count() > kMostSubsets) {
    throw std::invalid_argument("does not fit the parts that it is to be cut into");
  }
}

Index PartLayout::samples_in(Index subset) const {
  Index count = 0;
  for (Index p = 0; p < part_count(); ++p) {
    if (holds(subset, p)) count += parts[p].samples.count;
  }
  return count;
}

Range PartLayout::samples_at(Range some_places) const {
  for (const Part& part : parts) {
    const Index offset = some_places.first - part.places.first;
    if (offset >= part.places.count) continue;
    const Index count = std::clamp<Index>(part.samples.count - offset, 0, some_places.count);
    return {part.samples.first + offset, count};
  }
  return {0, 0};
}

}  // namespace svcca
