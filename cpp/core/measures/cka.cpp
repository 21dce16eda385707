#include "core/measures/cka.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "core/pairs/product.hpp"
#include "core/sets/gram.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

double squared_norm(ConstView<double> a) {
  double sum = 0;
  for (Index j = 0; j < a.cols; ++j) sum += kernels().f64.dot(a.col(j), a.col(j), a.rows);
  return sum;
}

// Of a symmetric matrix whose lower triangle was left at zero.
double symmetric_squared_norm(ConstView<double> upper) {
  double sum = 2 * squared_norm(upper);
  for (Index j = 0; j < upper.cols; ++j) sum -= upper(j, j) * upper(j, j);
  return sum;
}

void require_off_diagonal(double debiased, double whole) {
  if (!(debiased > 1e-12 * whole)) {
    throw std::invalid_argument(
        "has no debiased CKA: its samples are all equally far apart, "
        "or differ in one sample only");
  }
}

// For a centred kernel, whose rows add up to zero, U-centring needs only its diagonal.
void u_centre(View<double> upper) {
  const auto n = static_cast<double>(upper.rows);
  std::vector<double> share(upper.rows);
  for (Index j = 0; j < upper.rows; ++j) share[j] = upper(j, j) / (n - 2);
  const double overall = std::accumulate(share.begin(), share.end(), 0.0) / (n - 1);
  for (Index j = 0; j < upper.rows; ++j) {
    for (Index i = 0; i < j; ++i) upper(i, j) += share[i] + share[j] - overall;
    upper(j, j) = 0;
  }
}

template <class T>
void pack_triangle(ConstView<double> upper, double factor, T* out) {
  const double off_diagonal = std::sqrt(2.0) * factor;
  for (Index j = 0; j < upper.cols; ++j) {
    for (Index i = 0; i < j; ++i) *out++ = static_cast<T>(upper(i, j) * off_diagonal);
    *out++ = static_cast<T>(upper(j, j) * factor);
  }
}

// Each of these returns the kernel's squared norm before debiasing; its trace is 1.

double write_kernel(const Centred& x, bool debiased, Draft& draft, const Job& job) {
  const Matrix<double> kernel = gram(x, true, job);
  const double whole = symmetric_squared_norm(kernel);
  if (debiased) u_centre(kernel);
  const double kept = debiased ? symmetric_squared_norm(kernel) : whole;
  require_off_diagonal(kept, whole);
  // Rounded to float32 and multiplied in float64, a cosine is still right to 1.2e-7.
  if (draft.storage == Storage::kFloat32) {
    pack_triangle(kernel, 1 / std::sqrt(kept), draft.dense<float>().data);
  } else {
    pack_triangle(kernel, 1 / std::sqrt(kept), draft.dense<double>().data);
  }
  return whole;
}

double write_features(const Centred& x, bool debiased, Draft& draft, const Job& job) {
  const View<double> p = draft.dense<double>();
  const View<double> e = draft.extra();
  const auto n = static_cast<double>(p.cols);
  for_each_block<double>(x, job, [&](Index first, ConstView<double> block) {
    copy(block, p.columns(first, block.cols));
  });
  for (Index i = 0; i < e.rows; ++i) {
    const double c = squared_norm(p.columns(i, 1)) - 1 / n;
    e(i, 0) = std::sqrt(n / (n - 2)) * c + 1 / std::sqrt(n * (n - 1));
  }
  const double whole = symmetric_squared_norm(gram(x, false, job));
  const double kept = debiased ? whole - squared_norm(e) : whole;
  require_off_diagonal(kept, whole);
  scale(p, [factor = std::pow(kept, -0.25)](Index, Index) { return factor; });
  scale(e, [factor = 1 / std::sqrt(kept)](Index, Index) { return factor; });
  return whole;
}

OperandHeader largest_cka(Index samples, Index features, const Recipe& recipe) {
  if (recipe.few_samples) {
    return shaped(recipe.fast ? Storage::kFloat32 : Storage::kFloat64, samples * (samples + 1) / 2,
                  1);
  }
  OperandHeader header = shaped(Storage::kFloat64, samples, features);
  header.extra_rows = samples;
  header.extra_cols = 1;
  return header;
}

template <bool debiased>
Draft prepare(const Input& input, const Recipe& recipe, const Job& job) {
  Centred x = centre(input, job);
  x.scale_to_unit_norm();
  OperandHeader header = largest_cka(input.samples, input.features, recipe);
  if (!debiased) header.extra_rows = header.extra_cols = 0;
  Draft draft(header);
  const double whole =
      (recipe.few_samples ? write_kernel : write_features)(x, debiased, draft, job);
  draft.rank = rank_limit(x);
  draft.effective_rank = debiased ? 0 : 1 / whole;
  return draft;
}

class Alignment final : public PairScorer {
 public:
  using PairScorer::PairScorer;

 private:
  std::optional<Scores> score_one(const Operand& a, const Operand& b, const Job& job) override {
    product_.compute(a, b, job);
    clock.lap(Stage::kProduct);
    const ConstView<double> m = product_.in_double();
    const double cosine =
        recipe.few_samples
            ? m(0, 0)
            : squared_norm(m) - kernels().f64.dot(a.extra().data, b.extra().data,
                                                  std::min(a.extra_rows, b.extra_rows));
    const double score = std::clamp(cosine, a.effective_rank > 0 ? 0.0 : -1.0, 1.0);
    return Scores{score, score};
  }

  Product product_;
};

Footprint footprint(Index samples, Index features, const Recipe& recipe) {
  const OperandHeader header = largest_cka(samples, features, recipe);
  const Index order = recipe.few_samples ? samples : features;
  const double k = real(padded(header.columns) + kPanel);
  const double product = real(samples) * real(features) * real(order);
  // A product of two kernels is bound by memory, not by arithmetic.
  return {real(header.bytes()),
          8 * real(order) * real(order) + reading_bytes(samples, features, order),
          8 * k * (k + 512), product, recipe.few_samples ? 20 * real(header.samples) : product};
}

// Up to six samples a feature, the n × n kernels take at most thrice the room of the sets.
bool has_few_samples(Index samples, const std::vector<Index>& widths) {
  const auto count = static_cast<Index>(widths.size());
  return samples * count <= 6 * std::accumulate(widths.begin(), widths.end(), Index{0}) ||
         samples <= *std::max_element(widths.begin(), widths.end());
}

}  // namespace

Measure cka_measure() {
  Measure measure;
  measure.name = "cka";
  measure.chance = Chance::kOfKernels;
  measure.prepare = prepare<false>;
  measure.scorer = make_scorer<Alignment>;
  measure.footprint = footprint;
  measure.has_few_samples = has_few_samples;
  return measure;
}

Measure debiased_cka_measure() {
  Measure measure = cka_measure();
  measure.name = "cka_debiased";
  measure.fewest_samples = 4;
  measure.prepare = prepare<true>;
  return measure;
}

}  // namespace svcca
