// Projection-weighted CCA (Morcos, Raghu and Bengio 2018), centred.
//
//   score(X → Y) = Σᵢ αᵢρᵢ / Σᵢ αᵢ,   αᵢ = Σⱼ |⟨hᵢ, xⱼ⟩|
//
// where hᵢ is X's i-th canonical variate, of unit length, and xⱼ is its j-th centred feature. P is
// an orthonormal basis Q for which XᵀQ is lower triangular, and `extra` holds that. The weights
// need M's singular vectors, which turn by M's error over the gaps between its singular values. So
// both precisions find them in float64, and the fast one uses float32 only from there on.
//
// Where correlations tie, any unit vector in the span of their variates would do. Each then gets
// the mean weight of all those vectors, which no choice of basis, or order of features, can change.
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure pwcca_measure();

}  // namespace svcca
