// Each sample's nearest others by cosine, exactly as float64 would find them.
//
// All the cosines pass by in float32, a tile at a time. A sample is settled if its last neighbour
// leads the next by more than their errors could undo. The few others are done again in float64.
#pragma once

#include "core/sets/points.hpp"

namespace svcca {

// Ties go to the lower index. Returns how many neighbours were chosen by that rule.
//
//   points: directions
//   out:    k × samples, with k < samples; each column's indices, ascending
Index nearest_neighbours(const Points& points, View<double> out, const Job& job);

// The bytes that it works in.
double neighbour_bytes(Index samples, Index features, Index k);

}  // namespace svcca
