#include "core/measures/cka_error.hpp"

#include <cmath>

#include "core/base/tolerances.hpp"
#include "core/tiles/dot_products.hpp"
#include "core/tiles/notes.hpp"
#include "core/tiles/tile_product.hpp"

namespace svcca {
namespace {

// The score that a gradient is worked out from is itself off by up to the tolerance.
constexpr double kSlackOfGradient = 4 * kFastTolerance;

// What rounding the set's own entries to float32 does to its kernel, relative to that.
constexpr double kStoredRounding = 2 * FLT_EPSILON;

struct DitherError {
  double variance;
  double bias;
};

// `whole` is the kernel's squared norm before centring, and `gradient` the norm of M.
DitherError dither_error(const CkaSide& side, double whole, double gradient, Index features) {
  const double noise = side.set.noise.largest;
  const auto n = static_cast<double>(notes_of(side.set).samples);
  // ΔXᵀ + XΔᵀ has a squared norm of up to 4 n σ², and ΔΔᵀ adds d σ² to the diagonal.
  const double squared = 4 * n * noise / side.hsic;
  const double diagonal = static_cast<double>(features) * noise * std::sqrt(n / side.hsic);
  return {4 * noise * std::sqrt(whole) / side.hsic * gradient * gradient,
          2 * squared + gradient * diagonal};
}

double charge(DitherError a, DitherError b) {
  return kDeviations * std::sqrt(a.variance + b.variance) + a.bias + b.bias;
}

}  // namespace

double kernel_form_error(const CkaSide& a, const CkaSide& b, double score) {
  const double gradient = std::sqrt(1 - score * score + kSlackOfGradient);
  const auto dither = [&](const CkaSide& side) {
    return dither_error(side, side.hsic + notes_of(side.set).taken, gradient, side.set.samples);
  };
  // What U-centring takes is mostly the diagonal, whose own rounding goes with it. It counts for
  // entries that cancel to less, and their terms cannot all be alike: a third of the worst is
  // ample.
  const auto rounding = [](const CkaSide& side) {
    const double magnified = std::sqrt(1 + notes_of(side.set).taken / 9 / side.hsic);
    return (tile_rounding(side.set) + kStoredRounding) * magnified;
  };
  return charge(dither(a), dither(b)) + gradient * (rounding(a) + rounding(b)) +
         (1 + std::abs(score)) * kSingleDotRounding;
}

double feature_form_error(const CkaSide& a, const CkaSide& b, double product, double score) {
  const double norms = std::sqrt(a.hsic * b.hsic);
  const auto whole = [](const CkaSide& side) { return notes_of(side.set).own[0]; };
  // M = L / ‖L‖ − score × K / ‖K‖, where the norms are those after centring.
  const auto gradient = [&](const CkaSide& own, const CkaSide& other) {
    return std::sqrt(whole(other) / other.hsic - 2 * score * product / norms +
                     score * score * whole(own) / own.hsic + kSlackOfGradient);
  };
  double error = charge(dither_error(a, whole(a), gradient(a, b), a.set.columns),
                        dither_error(b, whole(b), gradient(b, a), b.set.columns));

  // XᵀY errs relative to its partial sums, whose squared norm is at most ‖K‖ ‖L‖.
  const double rounding = std::max(tile_rounding(a.set), tile_rounding(b.set)) + kStoredRounding;
  error += 2 * rounding * std::sqrt(product * std::sqrt(whole(a) * whole(b))) / norms;
  for (const CkaSide* side : {&a, &b}) {
    error += std::abs(score) * notes_of(side->set).rounding * whole(*side) / side->hsic;
  }
  return error;
}

}  // namespace svcca
