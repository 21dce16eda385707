// tr √T for a positive semi-definite tridiagonal T, without its eigenvalues.
//
//   1/√λ = (2/π) ∫₀^∞ dt / (λ + t²) ≈ Σⱼ wⱼ / (λ + tⱼ²)
//
// With Zolotarev's nodes, 64 terms are right to 1e-11 for 1e-17 ≤ λ ≤ 1. So the traces of 64
// resolvents give both tr T^(−1/2) and tr T^(1/2), in time linear in the order.
#pragma once

#include <vector>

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

}  // namespace svcca
