#include "core/measures/tiled_cka.hpp"

#include <cmath>
#include <numeric>

#include "core/measures/cka_error.hpp"
#include "core/measures/debiased_cka.hpp"
#include "core/tiles/feature_sums.hpp"
#include "core/tiles/hsic.hpp"
#include "core/tiles/kernel_sketch.hpp"
#include "core/tiles/linear_set.hpp"
#include "core/tiles/tile_product.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

PartLayout layout_for(Index samples, const Recipe& recipe) {
  return {recipe.parts, samples, part_unit(samples, recipe.few_samples, recipe.parts.whole())};
}

// Whether each tile is U-centred as it is made. Otherwise hsic.hpp centres the sums.
bool centres_tiles(const Recipe& recipe, Estimator estimator) {
  return estimator == Estimator::kUnbiased && recipe.few_samples && recipe.parts.whole();
}

LinearPlan plan_for(Index samples, const Recipe& recipe, Estimator estimator) {
  const bool unbiased = estimator == Estimator::kUnbiased;
  Index columns = 0;
  if (!recipe.parts.whole()) {
    columns = kRowSumColumn + static_cast<Index>(recipe.parts.subsets.size());
  } else if (unbiased) {
    columns = 1 + (recipe.few_samples ? kShareColumn : kLengthColumn);
  }
  return {recipe.few_samples, unbiased, columns, layout_for(samples, recipe)};
}

double bounded(double cosine, Estimator estimator) {
  return std::clamp(cosine, estimator == Estimator::kBiased ? 0.0 : -1.0, 1.0);
}

// Each subset's HSIC of a set with itself, or NaN where it cannot be trusted.
std::vector<double> own_hsics(const Operand& set, const double* products, const PartLayout& layout,
                              Estimator estimator) {
  constexpr double kLeastLeft = 1. / 16;     // of the kernel's squared norm, by the centring
  constexpr double kLeastVariance = 1. / 8;  // of the whole set's, which is 1
  std::vector<double> own(layout.subset_count());
  for (Index s = 0; s < layout.subset_count(); ++s) {
    own[s] = hsic(products[s], set, set, layout, s, estimator == Estimator::kUnbiased);
    const bool sound =
        own[s] > kLeastLeft * products[s] && trace_within(set, layout, s) > kLeastVariance;
    if (!sound) own[s] = kRefused;
  }
  return own;
}

// The kernel form ------------------------------------------------------------------------------

template <class T>
KernelSums sum_kernels(const KernelPairs& wanted, const PartLayout& layout, bool centres,
                       const Job& job) {
  const auto make_tile = [&](Index i, const KernelTile& tile, T* room) -> const T* {
    const Operand& set = *wanted.sets[i];
    const Operand& next = *wanted.sets[(i + 1) % wanted.sets.size()];
    const View<T> entries = tile_at(room, tile.rows.count, tile.cols.count);
    multiply_samples(set, next, tile.rows, tile.cols, entries, job);
    if (tile.on_diagonal()) fold_diagonal(entries);
    for (Index j = 0; centres && j < entries.cols; ++j) {
      const double* shares = noted_column(set, kShareColumn);
      const Index rows = tile.on_diagonal() ? j : entries.rows;
      real_kernels<T>().triangles.shift_column(entries.col(j), rows, shares + tile.rows.first,
                                               shares[tile.cols.first + j], 1);
      if (tile.on_diagonal()) entries(j, j) = 0;
    }
    return room;
  };
  return sum_kernel_products<T>(wanted, layout, make_tile, Summing::kFloat32, job);
}

KernelScores score_whole_kernels(const KernelPairs& wanted, const KernelSums& sums,
                                 const Recipe& recipe, Estimator estimator) {
  KernelScores out{Matrix<double>(1, sums.cross.cols), {}};
  std::vector<KernelSide> sides;
  for (Index i = 0; i < sums.own.cols; ++i) {
    sides.emplace_back(*wanted.sets[i], sums.own(0, i),
                       sums.rows.cols > 0 ? sums.rows.col(i) : nullptr);
    // The kernel's trace is 1, so its effective rank is 1 over its squared norm.
    out.effective_ranks.push_back(estimator == Estimator::kBiased ? 1 / sums.own(0, i) : 0);
  }
  for (Index p = 0; p < sums.cross.cols; ++p) {
    const auto [i, j] = wanted.pairs[p];
    const KernelSide& a = sides[i];
    const KernelSide& b = sides[j];
    const double score = bounded(sums.cross(0, p) / std::sqrt(a.hsic * b.hsic), estimator);
    const bool holds = !recipe.fast || kernel_form_error(a, b, score) <= kFastTolerance;
    out.scores(0, p) = holds ? score : kRefused;
  }
  return out;
}

KernelScores score_kernel_subsets(const KernelPairs& wanted, const KernelSums& sums,
                                  const PartLayout& layout, Estimator estimator, const Job& job) {
  KernelScores out{Matrix<double>(layout.subset_count(), sums.cross.cols),
                   std::vector<double>(wanted.sets.size())};
  std::vector<std::vector<double>> own(wanted.sets.size());
  parallel_for(sums.own.cols, job, [&](Index i, int) {
    own[i] = own_hsics(*wanted.sets[i], sums.own.col(i), layout, estimator);
  });
  parallel_for(sums.cross.cols, job, [&](Index p, int) {
    const auto [i, j] = wanted.pairs[p];
    for (Index s = 0; s < layout.subset_count(); ++s) {
      const double cross = hsic(sums.cross(s, p), *wanted.sets[i], *wanted.sets[j], layout, s,
                                estimator == Estimator::kUnbiased);
      out.scores(s, p) = bounded(cross / std::sqrt(own[i][s] * own[j][s]), estimator);
    }
  });
  return out;
}

// The samples of a centred set add up to zero, so a row of its kernel adds up to minus the
// diagonal.
void note_shares_around_mean(const Draft& draft) {
  const double* lengths = noted_column(draft, kLengthColumn);
  std::vector<double> row_sums(notes_of(draft).samples);
  std::transform(lengths, lengths + row_sums.size(), row_sums.begin(), std::negate<>());
  const double diagonal = kernels().f64.dot(lengths, lengths, notes_of(draft).samples);
  notes_of(draft).taken = note_unbiased_shares(row_sums, draft) + diagonal;
}

// With its origin among the ordinary samples, as debiased_cka.hpp explains.
Draft exact_unbiased_kernel(Centred x, const LinearPlan& plan, const Job& job) {
  centre_on_medians(x);
  Draft draft = store_in_floats<double>(x, plan, job);
  const Index n = x.input.samples;
  std::vector<double> row_sums(n);
  write_row_sums(draft.dense<double>(), row_sums.data());
  const double taken = note_unbiased_shares(row_sums, draft);

  // A few samples nearly always show that the measure is defined. If they do not, all are asked.
  const double* lengths = noted_column(draft, kLengthColumn);
  const double trace = std::accumulate(lengths, lengths + n, 0.0);
  if (!is_debiased_cka_defined({trace * trace, least_unbiased_norm(x, job), 0})) {
    const Operand set = draft.view();
    const KernelPairs alone{{&set}, {}, 1, [](double) {}};
    const double after = sum_kernels<double>(alone, plan.layout, true, job).own(0, 0);
    require_debiased_cka({after + taken, after, 0});
  }
  return draft;
}

// The feature form -----------------------------------------------------------------------------

// The relative error of XᵀX in float32, as its diagonal shows it.
double measured_rounding(const Centred& x, const std::vector<double>& diagonal) {
  double wrong = 0;
  double whole = 0;
  for (Index j = 0; j < x.input.features; ++j) {
    const double truth = x.length(j) * x.length(j);
    wrong += (diagonal[j] - truth) * (diagonal[j] - truth);
    whole += truth * truth;
  }
  return std::max<double>(std::sqrt(wrong / whole), FLT_EPSILON);
}

void note_own_products(const Centred& x, const LinearPlan& plan, Draft& draft, const Job& job) {
  const Operand set = draft.view();
  std::vector<double> diagonal(set.columns);
  const auto products = sum_feature_products(set, set, plan.layout, job, diagonal.data());
  KernelNotes& notes = notes_of(draft);
  std::copy(products.begin(), products.end(), notes.own.begin());
  notes.rounding =
      set.storage == Storage::kInt16 ? kIntegerTileRounding : measured_rounding(x, diagonal);
  // Whether the unbiased estimator is defined for the set is not known until it has a score.
  draft.effective_rank = plan.unbiased ? kUnknownUntilScored : 1 / products[0];
}

class FeatureScorer final : public Scorer {
 public:
  FeatureScorer(const Recipe& given, Estimator estimator) : Scorer(given), estimator_(estimator) {}

  void score(std::vector<Pair>& pairs, const Job& job) override {
    for (Pair& pair : pairs) {
      const PartLayout layout = layout_for(notes_of(*pair.a).samples, recipe);
      const std::vector<double> products = sum_feature_products(*pair.a, *pair.b, layout, job);
      if (recipe.parts.whole()) {
        pair.scores = score_whole(*pair.a, *pair.b, products[0], layout);
      } else {
        score_subsets(pair, products, layout);
      }
      clock.lap(Stage::kProduct);
    }
  }

 private:
  [[nodiscard]] std::optional<Scores> score_whole(const Operand& x, const Operand& y,
                                                  double product, const PartLayout& layout) const {
    const bool unbiased = estimator_ == Estimator::kUnbiased;
    const CkaSide a{x, hsic(notes_of(x).own[0], x, x, layout, 0, unbiased)};
    const CkaSide b{y, hsic(notes_of(y).own[0], y, y, layout, 0, unbiased)};
    const double cross = hsic(product, x, y, layout, 0, unbiased);
    const double score = bounded(cross / std::sqrt(a.hsic * b.hsic), estimator_);
    if (!(feature_form_error(a, b, product, score) <= kFastTolerance)) return std::nullopt;
    return Scores{score, score};
  }

  void score_subsets(const Pair& pair, const std::vector<double>& products,
                     const PartLayout& layout) const {
    const auto a = own_hsics(*pair.a, notes_of(*pair.a).own.data(), layout, estimator_);
    const auto b = own_hsics(*pair.b, notes_of(*pair.b).own.data(), layout, estimator_);
    for (Index s = 0; s < layout.subset_count(); ++s) {
      const double cross =
          hsic(products[s], *pair.a, *pair.b, layout, s, estimator_ == Estimator::kUnbiased);
      pair.of_subsets[s] = bounded(cross / std::sqrt(a[s] * b[s]), estimator_);
    }
  }

  Estimator estimator_;
};

Draft store(const Centred& x, const LinearPlan& plan, const Recipe& recipe, const Job& job) {
  if (!recipe.fast) return store_in_floats<double>(x, plan, job);
  if (!recipe.unquantised) {
    if (auto draft = store_in_integers(x, plan, job)) return std::move(*draft);
  }
  return store_in_floats<float>(x, plan, job);
}

}  // namespace

Draft prepare_tiled_cka(Centred x, const Recipe& recipe, Estimator estimator, const Job& job) {
  x.scale_to_unit_norm();
  const LinearPlan plan = plan_for(x.input.samples, recipe, estimator);
  const bool centres = centres_tiles(recipe, estimator);
  Draft draft =
      centres && !recipe.fast ? exact_unbiased_kernel(x, plan, job) : store(x, plan, recipe, job);
  draft.rank = rank_limit(x);
  draft.effective_rank = kUnknownUntilScored;
  if (centres && recipe.fast) note_shares_around_mean(draft);
  if (!recipe.parts.whole()) note_row_sums(x, plan.layout, draft, job);
  if (!recipe.few_samples) note_own_products(x, plan, draft, job);
  return draft;
}

KernelScores score_cka_kernels(const KernelPairs& wanted, const Recipe& recipe, Estimator estimator,
                               const Job& job) {
  const PartLayout layout = layout_for(notes_of(*wanted.sets.front()).samples, recipe);
  const bool centres = centres_tiles(recipe, estimator);
  const KernelSums sums = recipe.fast ? sum_kernels<float>(wanted, layout, centres, job)
                                      : sum_kernels<double>(wanted, layout, centres, job);
  if (recipe.parts.whole()) return score_whole_kernels(wanted, sums, recipe, estimator);
  return score_kernel_subsets(wanted, sums, layout, estimator, job);
}

std::unique_ptr<Scorer> cka_feature_scorer(const Recipe& recipe, Estimator estimator) {
  return std::make_unique<FeatureScorer>(recipe, estimator);
}

Footprint tiled_cka_footprint(Index samples, Index features, const Recipe& recipe,
                              Estimator estimator) {
  // In multiplications of the large products: an entry of a tile, and a dot product's term.
  constexpr double kCostOfEntry = 24;
  constexpr double kCostOfTerm = 3;
  constexpr double kCostOfPair = 3e4;  // in the feature form, however small it is
  const LinearPlan plan = plan_for(samples, recipe, estimator);
  const double n = real(samples);
  const double d = real(features);
  Footprint size{};
  size.operand = linear_set_bytes(features, plan, recipe.fast);
  size.preparing = linear_set_work_bytes(features, plan);
  if (recipe.few_samples) {
    size.pairing = tile_product_bytes(samples, features);
    size.tile = kernel_tile_bytes(samples, recipe.fast ? 4 : 8);
    size.set_cost = n * n / 2 * (d + kCostOfEntry);
    size.pair_cost = n * n / 2 * kCostOfTerm;
  } else {
    size.pairing = feature_sum_bytes(samples, features, plan.layout.part_count());
    size.set_cost = n * d * d / 2;
    size.pair_cost = n * d * real(padded(features)) + kCostOfPair;
  }
  size.preparing += size.pairing + size.tile + 8 * n;
  return size;
}

}  // namespace svcca
