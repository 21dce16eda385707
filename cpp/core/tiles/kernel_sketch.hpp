// A linear kernel XXᵀ as a few of its samples show it, before any large product is made.
#pragma once

#include "core/sets/centred.hpp"

namespace svcca {

// Estimates of the kernel's squared norm, for a set of unit norm. They only steer how it is stored.
struct KernelSketch {
  double whole;
  double off_diagonal;
};

KernelSketch sketch_kernel(const Centred& x, const Job& job);

// A lower bound on the squared norm of the kernel after U-centring. That norm is the least distance
// from any matrix of entries aᵢ + aⱼ, off the diagonal, and leaving samples out can only lower it.
double least_unbiased_norm(const Centred& x, const Job& job);

}  // namespace svcca
