// tr √T for a positive semi-definite tridiagonal or band T, without its eigenvalues.
//
//   1/√λ = (2/π) ∫₀^∞ dt / (λ + t²) ≈ Σⱼ wⱼ / (λ + tⱼ²)
//
// With Zolotarev's nodes, 64 terms are right to 1e-11 for 1e-17 ≤ λ ≤ 1. So the traces of 64
// resolvents give both tr T^(−1/2) and tr T^(1/2), in time linear in the order.
//
// The resolvents of a band are dear, but its determinants are not, and
//
//   √λ = (1/π) ∫₀^∞ log(1 + λ / t²) dt        1/√λ = (1/π) ∫₀^∞ log(1 + t² / λ) dt / t²
//
// In steps of h in log t, the trapezoid rule is right to about exp(−π² / h).
#pragma once

#include <vector>

#include "core/base/matrix.hpp"

namespace svcca {

struct Estimate {
  double value;
  double error;
};

// Each eigenvalue of T is taken to be uncertain by `epsilon` ‖T‖ + `noise`, and the error returned
// is what that can do to the sum: little for large eigenvalues, its square root for those near
// zero. It is infinite if T is more indefinite than that. The two diagonals are overwritten.
Estimate trace_sqrt(std::vector<double>& diagonal, std::vector<double>& off_diagonal,
                    double epsilon, double noise);

// The same for the rows of a Band whose norm is at most 1, and at most `bound`.
Estimate trace_sqrt(ConstView<double> band, double bound, double epsilon, double noise);

}  // namespace svcca
