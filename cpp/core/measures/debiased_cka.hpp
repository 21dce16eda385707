// Linear CKA by the unbiased estimator of Song et al. 2012, which leaves out the kernels'
// diagonals.
//
// With few samples, P is the U-centred kernel, in the form of kernel_form.hpp. With many, P is the
// set, and for kernels K and L without diagonals, whose rows add up to u and v, the cosine is
//
//   ⟨K, L⟩ − 2 ⟨u, v⟩ / (n − 2) + Σu Σv / ((n − 1)(n − 2)),   ⟨K, L⟩ = ‖XᵀY‖² − Σ ‖xᵢ‖² ‖yᵢ‖²
//
// A huge sample would be nearly all of both terms of ⟨K, L⟩. Such heavy samples are kept out of
// them, and each then adds only its products with the samples before it. The estimator ignores the
// origin, so that is put among the ordinary samples.
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure debiased_cka_measure();

}  // namespace svcca
