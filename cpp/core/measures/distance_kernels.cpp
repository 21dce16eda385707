#include "core/measures/distance_kernels.hpp"

#include <cmath>
#include <stdexcept>

#include "core/measures/kernel_form.hpp"
#include "core/sets/distances.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

// Each of these turns squared distances into its function of them.

struct Gaussian {
  static constexpr double kSensitivity = 1;  // its relative change over that of d², at most

  // Less 1, which the centring removes anyway, so that a broad kernel keeps its digits.
  template <class T>
  static void apply(Triangle<T> a, const Recipe& recipe, const Job& job) {
    const double median = median_above_diagonal(a);
    if (median == 0) {
      throw std::invalid_argument(
          "has no RBF CKA: most of its samples are the same, so their median distance is 0");
    }
    const double bandwidth = recipe.parameters.at(0);
    // Past these limits the kernel is the identity, or linear, to every digit.
    const double rate = std::clamp(0.5 / bandwidth / bandwidth, 1e-60, 1e100) / median;
    for_each_column(a, job, [&](T* column, Index j) {
      real_kernels<T>().triangles.to_gaussians(column, j, std::min(rate, 1e300));
    });
  }
};

struct Root {
  static constexpr double kSensitivity = 0.5;

  template <class T>
  static void apply(Triangle<T> a, const Recipe& /*recipe*/, const Job& job) {
    for_each_column(a, job,
                    [](T* column, Index j) { real_kernels<T>().triangles.to_roots(column, j); });
  }
};

template <class Function, class T>
Norms finish(Draft& draft, const Points& points, const Recipe& recipe, const Job& job) {
  const Triangle<T> a = triangle_of<T>(draft, points.samples());
  Function::apply(a, recipe, job);
  const Norms norms = to_unit_vector(a, Centring::kDouble, job);
  draft.rank = rank_limit(points.x);
  draft.effective_rank = norms.trace * norms.trace / norms.after;
  return norms;
}

template <class Function>
std::optional<Draft> in_float32(const Points& points, const Recipe& recipe, const Job& job) {
  constexpr double kRounding = 4e-8;   // of an entry, twice, in the root mean square
  constexpr double kSmallest = 1e-40;  // a squared norm whose entries are safe from underflow
  Draft draft = kernel_draft(Storage::kFloat32, points.samples());
  const auto error = squared_distances(points, triangle_of<float>(draft, points.samples()), job);
  if (!error || !(error->typical + error->nearest < kFastTolerance)) return std::nullopt;
  const Norms norms = finish<Function, float>(draft, points, recipe, job);
  const double magnified = std::sqrt(norms.before / norms.after);
  draft.drift.include(magnified * std::hypot(Function::kSensitivity * error->typical, kRounding) +
                      Function::kSensitivity * error->nearest + 2 * kRounding);
  if (!(draft.drift.sum <= 0.4 * kFastTolerance && norms.after > kSmallest)) return std::nullopt;
  return draft;
}

template <class Function>
Draft prepare(const Input& input, const Recipe& recipe, const Job& job) {
  constexpr Index kFewestInFloat32 = 256;  // or the checks would cost more than they save
  Points points{centre(input, job), {}, {}};
  points.x.scale_together();
  centre_on_medians(points.x);
  if (recipe.fast && input.samples >= kFewestInFloat32) {
    if (auto draft = in_float32<Function>(points, recipe, job)) return std::move(*draft);
  }
  Draft draft = kernel_draft(Storage::kFloat64, input.samples);
  squared_distances(points, triangle_of<double>(draft, input.samples), job);
  finish<Function, double>(draft, points, recipe, job);
  return stored(std::move(draft), recipe);
}

// A square root magnifies the error of a small cosine.
class RootScorer final : public CosineScorer {
 public:
  using CosineScorer::CosineScorer;

 private:
  [[nodiscard]] std::optional<double> from_cosine(double cosine, const Pair& pair) const override {
    constexpr double kRounding = 1e-15;
    const double root = cosine > kRounding ? std::sqrt(cosine) : 0;
    const double error = pair.a->drift.sum + pair.b->drift.sum;
    if (error > 0 && !(error <= (2 * root - kFastTolerance) * kFastTolerance)) return std::nullopt;
    return root;
  }
};

}  // namespace

Measure rbf_cka_measure() {
  Measure measure;
  measure.name = "cka_rbf";
  measure.parameters = {{"bandwidth", 1}};
  measure.chance = Chance::kOfKernels;
  measure.prepare = prepare<Gaussian>;
  measure.scorer = make_scorer<CosineScorer>;
  // When most distances tie, all of them are copied to find the median.
  measure.footprint = [](Index n, Index d, const Recipe& r) {
    return kernel_footprint(n, d, r, 2);
  };
  measure.shuffle = shuffle_kernel;
  return measure;
}

Measure distance_correlation_measure() {
  Measure measure;
  measure.name = "distance_correlation";
  measure.chance = Chance::kRootOfKernels;
  measure.prepare = prepare<Root>;
  measure.scorer = make_scorer<RootScorer>;
  measure.footprint = [](Index n, Index d, const Recipe& r) {
    return kernel_footprint(n, d, r, 0);
  };
  measure.shuffle = shuffle_kernel;
  return measure;
}

}  // namespace svcca
