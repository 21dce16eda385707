// Tiles of the squared Euclidean distances between a set's samples.
//
// They come from inner products, as ‖a‖² + ‖b‖² − 2⟨a, b⟩. Where that cancels, as for samples that
// nearly repeat, the two are subtracted instead, so every distance is good relative to itself.
#pragma once

#include <optional>
#include <vector>

#include "core/sets/centred.hpp"
#include "core/tiles/tile_grid.hpp"

namespace svcca {

template <class T>
struct DistanceTiles {
  ConstView<T> points;    // features × samples
  const double* lengths;  // squared

  // Writes a tile, as tile_at lays it out. On the diagonal, it is zero from there down.
  void write(const KernelTile& tile, T* memory, const Job& job) const;

  // Some of the distances, drawn at random but the same every time.
  [[nodiscard]] std::vector<double> sample(Index count) const;
};

// Relative errors, found by working out some of the distances again from the set itself.
struct DistanceError {
  double typical;  // the root mean square, over all pairs
  double nearest;  // the same over nearest neighbours, where most cancels
};

// Empty if so many samples are close together that float64 would be quicker.
std::optional<DistanceError> measure_error(const DistanceTiles<float>& tiles, const Centred& x,
                                           const Job& job);

}  // namespace svcca
