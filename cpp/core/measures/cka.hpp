// Linear CKA (Kornblith, Norouzi, Lee and Hinton 2019): the cosine between two sets' kernels XXᵀ.
//
// With few samples, P is the kernel, in the form of kernel_form.hpp. With many, P is the centred
// set, and ⟨XXᵀ, YYᵀ⟩ = ‖XᵀY‖².
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure cka_measure();

// The squared Frobenius norm.
double squared_norm(ConstView<double> a);

// Loads all of x into P, in float64.
void write_samples(const Centred& x, const Draft& draft, const Job& job);

}  // namespace svcca
