#include "core/sets/noise_floor.hpp"

#include <cfloat>
#include <cmath>

namespace svcca {
namespace {

// A bound on the length of feature j's rounding errors, before gain. One rounding has a root mean
// square of 0.2 ε; values in float32 and float64 have usually been through several.
double rounding(const Centred& x, Index j) {
  constexpr double kSmallestNormalHalf = 0x1p-14;
  const double root_n = std::sqrt(static_cast<double>(x.input.samples));
  double length = std::hypot(x.spread[j], root_n * (x.pivot[j] + x.shift[j]));
  if (x.input.dtype == Dtype::kFloat16) length = std::max(length, root_n * kSmallestNormalHalf);
  return (x.input.epsilon > FLT_EPSILON ? 0.4 : 1.5) * x.input.epsilon * length;
}

}  // namespace

void standardise(Centred& x) {
  const Index d = x.input.features;
  for (Index j = 0; j < d; ++j) x.gain[j] = x.spread[j] > rounding(x, j) ? 1 / x.spread[j] : 0;
  if (x.varying_features() > 0) return;
  // Nothing varies by more than its last bits, so those bits must be the data.
  x.input.epsilon = 0;
  for (Index j = 0; j < d; ++j) x.gain[j] = x.spread[j] > 0 ? 1 / x.spread[j] : 0;
}

NoiseFloor::NoiseFloor(const Centred& x) : wide_(x.input.wide()) {
  const double shape = static_cast<double>(x.input.samples) / static_cast<double>(x.input.features);
  const double edge = 1 + std::sqrt(1 / shape);
  const double arithmetic = 8 * std::min<double>(x.input.epsilon, FLT_EPSILON);
  for (Index j = 0; j < x.input.features; ++j) {
    stored_.push_back(edge * rounding(x, j) * x.gain[j]);
    computed_.push_back(arithmetic * x.length(j));
  }
}

double NoiseFloor::along(const double* vector) const {
  const double even = 1 / std::sqrt(static_cast<double>(stored_.size()));
  double independent = 0;
  double coherent = 0;
  for (std::size_t j = 0; j < stored_.size(); ++j) {
    const double weight = wide_ ? even : std::abs(vector[j]);
    independent += weight * stored_[j] * weight * stored_[j];
    coherent += weight * computed_[j];
  }
  return std::sqrt(independent) + coherent;
}

}  // namespace svcca
