// The squared Euclidean distances between a set's samples.
//
// They come from inner products, as ‖a‖² + ‖b‖² − 2⟨a, b⟩. Where that cancels, as for samples that
// nearly repeat, the two are subtracted instead, so every distance is good relative to itself.
#pragma once

#include <optional>

#include "core/sets/triangle.hpp"

namespace svcca {

void squared_distances(const Points& points, Triangle<double> out, const Job& job);

// Relative errors, found by working out some of the distances again in float64.
struct DistanceError {
  double typical;  // the root mean square, over all pairs
  double nearest;  // the same over nearest neighbours, where most cancels
};

// Empty if so many samples are close together that float64 would be quicker.
std::optional<DistanceError> squared_distances(const Points& points, Triangle<float> out,
                                               const Job& job);

// Of the entries above the diagonal; for an even count, the mean of the middle two.
template <class T>
double median_above_diagonal(Triangle<T> a);

}  // namespace svcca
