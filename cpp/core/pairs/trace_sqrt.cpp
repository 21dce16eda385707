#include "core/pairs/trace_sqrt.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

struct Rule {
  std::array<double, kNodes> shifts, weights;
};

// The nodes are equally spaced in the measure dt / √((t² + a²)(t² + b²)), for √λ in [a, b]. Gauss's
// substitution u = (t − ab/t) / 2 keeps that measure while it replaces a and b by their geometric
// and arithmetic means, so undoing it doubles the nodes, with no elliptic function to evaluate.
Rule make_rule() {
  constexpr int kDoublings = 6;
  constexpr int kLevels = 12;  // the two means have met by then
  static_assert(kNodes == 1U << unsigned{kDoublings});
  std::array<double, kLevels> a{3e-9};
  std::array<double, kLevels> b{1};
  for (int i = 1; i < kLevels; ++i) {
    a[i] = std::sqrt(a[i - 1] * b[i - 1]);
    b[i] = (a[i - 1] + b[i - 1]) / 2;
  }

  std::array<double, kNodes> t{std::sqrt(a[kDoublings] * b[kDoublings])};
  for (int level = kDoublings - 1, count = 1; level >= 0; --level, count *= 2) {
    const double ab = a[level] * b[level];
    for (int j = 0; j < count; ++j) {
      t[j] += std::sqrt(t[j] * t[j] + ab);
      t[j + count] = ab / t[j];
    }
  }

  Rule rule{};
  for (int j = 0; j < kNodes; ++j) {
    rule.shifts[j] = t[j] * t[j];
    rule.weights[j] = std::hypot(t[j], a[0]) * std::hypot(t[j], b[0]) / (kNodes * b.back());
  }
  return rule;
}

}  // namespace

Estimate trace_sqrt(std::vector<double>& diagonal, std::vector<double>& off_diagonal,
                    double epsilon, double noise) {
  constexpr double kRuleError = 1e-11;
  static const Rule rule = make_rule();
  const auto order = static_cast<Index>(diagonal.size());

  double norm = 0;  // Gershgorin's bound
  for (Index i = 0; i < order; ++i) {
    const double before = i > 0 ? std::abs(off_diagonal[i - 1]) : 0;
    norm = std::max(norm, std::abs(diagonal[i]) + before + std::abs(off_diagonal[i]));
  }
  // Shifting by the uncertainty δ makes T definite; the shift is taken back to first order.
  const double delta = epsilon * norm + noise + std::numeric_limits<float>::min();
  const double unit = norm + delta;
  for (Index i = 0; i < order; ++i) {
    diagonal[i] = (diagonal[i] + delta) / unit;
    off_diagonal[i] = (off_diagonal[i] / unit) * (off_diagonal[i] / unit);
  }

  std::array<double, kNodes> traces{};
  if (!kernels().resolvent_traces(diagonal.data(), off_diagonal.data(), order, rule.shifts.data(),
                                  traces.data())) {
    return {0, std::numeric_limits<double>::infinity()};
  }
  double roots = 0;
  double inverse_roots = 0;
  for (Index j = 0; j < kNodes; ++j) {
    roots += rule.weights[j] * (static_cast<double>(order) - rule.shifts[j] * traces[j]);
    inverse_roots += rule.weights[j] * traces[j];
  }
  roots *= std::sqrt(unit);
  const double doubt = delta * inverse_roots / std::sqrt(unit);
  return {roots - doubt / 2, doubt + kRuleError * roots};
}

}  // namespace svcca
