// How far a fast CKA score may be from the true one.
//
// Three things move it. The dither of integers does so at random, by the bound that
// core/tiles/linear_set.hpp derives, and systematically by its square. Sums in float32 round, and
// are charged as if all their terms rounded the same way. Each of these is relative to a kernel as
// it was multiplied, so it grows by as much as the centring then takes away.
#pragma once

#include "core/pairs/operand.hpp"

namespace svcca {

struct CkaSide {
  const Operand& set;
  double hsic;  // with itself: the squared norm of its centred kernel
};

// Both give NaN or infinity if a kernel has no norm left.
double kernel_form_error(const CkaSide& a, const CkaSide& b, double score);

// `product` is ‖XᵀY‖².
double feature_form_error(const CkaSide& a, const CkaSide& b, double product, double score);

}  // namespace svcca
