// The measures that are a cosine between two double-centred functions of the Euclidean distances d.
//
//   RBF CKA (Kornblith, Norouzi, Lee and Hinton 2019)     exp(−d² / (2 b² × the median of d²))
//   Distance correlation (Székely, Rizzo and Bakirov 2007)   d itself, and the cosine's square root
//
// core/tiles/distance_set.hpp makes their tiles. A recipe that is not tiled gathers those into the
// whole matrix of kernel_form.hpp, which a shuffle can rearrange.
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure rbf_cka_measure();
Measure distance_correlation_measure();

}  // namespace svcca
