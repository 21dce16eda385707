// The numerical contract, and how the fast path shares its error among its shortcuts.
//
// The shares only steer how a set is prepared. What upholds the contract is the sum that each pair
// makes of its own errors: a pair over the tolerance is refused, and done again in float64.
#pragma once

namespace svcca {

constexpr double kExactTolerance = 1e-10;
constexpr double kFastTolerance = 1e-5;

// What one set's basis may add to a score.
constexpr double kBasisShare = 1.5e-6;

// What the quantisation of two like sets may add to their score.
constexpr double kQuantisationShare = 5.5e-6;

// Quantisation error is charged at this many times a bound on its standard deviation. The bound is
// 1.2 times the usual deviation, so the chance of exceeding the charge is about 1e-9.
constexpr double kDeviations = 5;

}  // namespace svcca
