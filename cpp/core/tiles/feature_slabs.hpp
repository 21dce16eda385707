// A very wide set, such as a flattened feature map, read a slab of features at a time.
//
// Its kernel is far smaller than it is. Inner products and squared distances are sums over the
// features, so the kernel's tiles are added up slab by slab, and the set is never copied whole.
#pragma once

#include "core/sets/centred.hpp"

namespace svcca {

// The features of a slab; all of them, unless the set is very wide. The bits of a score depend on
// this, so it follows from the shape alone.
constexpr Index slab_features(Index samples, Index features) {
  constexpr Index kSlab = 2048;
  const bool is_very_wide = features > 2 * kSlab && features > 2 * samples;
  return is_very_wide ? kSlab : features;
}

constexpr bool is_read_in_slabs(Index samples, Index features) {
  return slab_features(samples, features) < features;
}

// Calls use(slab, first_feature) on each slab in which anything varies, scaled as the whole set is.
template <class Use>
void for_each_feature_slab(const Centred& x, const Use& use) {
  const Index size = slab_features(x.input.samples, x.input.features);
  if (size == x.input.features) return use(x, Index{0});
  for (Index first = 0; first < x.input.features; first += size) {
    Input input = x.input;
    input.data += first * input.feature_stride;
    input.features = std::min(size, x.input.features - first);
    const auto part = [&](const std::vector<double>& values) {
      return std::vector<double>(values.begin() + first, values.begin() + first + input.features);
    };
    const Centred slab{input,         part(x.unit), part(x.pivot),
                       part(x.shift), part(x.gain), part(x.spread)};
    if (slab.varying_features() > 0) use(slab, first);
  }
}

// The bytes of what is known of each feature, in all the copies that are held at once.
constexpr double bytes_by_feature(Index features) { return 8 * 16 * static_cast<double>(features); }

}  // namespace svcca
