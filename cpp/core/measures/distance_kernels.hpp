// The measures that are a cosine between two double-centred functions of the Euclidean distances d.
//
//   RBF CKA (Kornblith, Norouzi, Lee and Hinton 2019)     exp(−d² / (2 b² × the median of d²))
//   Distance correlation (Székely, Rizzo and Bakirov 2007)   d itself, and the cosine's square root
//
// The fast path finds the distances in float32, measures their error, and goes back to float64 if
// the centring would magnify it too much.
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure rbf_cka_measure();
Measure distance_correlation_measure();

}  // namespace svcca
