#include "core/pairs/trace_sqrt.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/base/parallel.hpp"
#include "core/base/tridiagonal_values.hpp"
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

  const double norm = gershgorin_bound(diagonal, off_diagonal);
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

Estimate trace_sqrt(ConstView<double> band, double bound, double epsilon, double noise) {
  constexpr double kPi = 3.14159265358979323846;
  constexpr double kSlack = 1.25;  // what Gershgorin's bound usually adds, for a tridiagonal
  const auto order = static_cast<double>(band.cols);
  const double delta =
      epsilon * std::min(bound, kSlack) + noise + std::numeric_limits<float>::min();

  // Node 0 is t = 0. The others run from under the smallest root to far above the largest.
  const bool rough = epsilon > 1e-10;
  const Index count = (rough ? 2 : 5) * kPanel;
  const double lowest = std::sqrt(delta) / 2;
  const double highest = std::sqrt(bound + delta) * (rough ? 25 : 200);
  const double step = std::log(highest / lowest) / static_cast<double>(count - 2);
  const auto node = [&](Index j) { return lowest * std::exp(step * static_cast<double>(j - 1)); };
  std::array<double, 5 * kPanel> shifts{-delta};
  std::array<double, 5 * kPanel> logs{};
  for (Index j = 1; j < count; ++j) shifts[j] = -delta - node(j) * node(j);
  std::atomic<bool> definite{true};
  share(count / kPanel, [&](Index part, int) {
    const Index j = part * kPanel;
    if (!kernels().log_determinants(band.data, band.cols, &shifts[j], &logs[j])) definite = false;
  });
  if (!definite) return {0, std::numeric_limits<double>::infinity()};

  double first_moment = 0;
  double second_moment = 0;
  for (Index i = 0; i < band.cols; ++i) {
    const double diagonal = band(kPanel, i) + delta;
    first_moment += diagonal;
    second_moment += diagonal * diagonal;
    for (Index j = 0; j < kPanel; ++j) second_moment += 2 * band(j, i) * band(j, i);
  }

  // Σ log(1 + λ / t²) and Σ log(1 + t² / λ), where λ includes δ; beyond the nodes, by their series.
  const double at_zero = logs[0] + order * std::log(delta);
  const auto measured = [&](Index j) {
    return logs[j] + order * std::log1p(delta / (node(j) * node(j)));
  };
  const auto mirrored = [&](double above, double t) {
    return above + 2 * order * std::log(t) - at_zero;
  };
  const double first_below = mirrored(measured(1), lowest);
  const auto beyond = static_cast<Index>(30 / step);
  double roots = 0;
  double inverse_roots = 0;
  for (Index j = -beyond; j < count + beyond; ++j) {
    const double t = node(j);
    double above = j < count ? measured(std::max<Index>(j, 1))
                             : (first_moment - second_moment / (2 * t * t)) / (t * t);
    double below = mirrored(above, t);
    if (j < 1) {
      below = first_below * (t / lowest) * (t / lowest);
      above = below + at_zero - 2 * order * std::log(t);
    }
    roots += step / kPi * t * above;
    inverse_roots += step / kPi * below / t;
  }
  const double doubt = delta * std::max(inverse_roots, 0.0);
  const double rule_error = 4 * std::exp(-kPi * kPi / step) + (rough ? 1e-8 : 1e-12);
  return {roots - doubt / 2, doubt + rule_error * roots};
}

}  // namespace svcca
