#include "core/measures/svcca.hpp"

#include <cmath>
#include <utility>

#include "core/pairs/encode.hpp"
#include "core/sets/single_factor.hpp"

namespace svcca {
namespace {

template <class T>
BlockSource<T> basis_of(const Factors& factors, const Job& job) {
  return [&](const BasisSink<T>& sink) { stream_basis<T>(factors, job, sink); };
}

BlockSource<double> samples_of(const Centred& x, const Job& job) {
  return [&](const BasisSink<double>& sink) { for_each_block<double>(x, job, sink); };
}

Draft encode(Index samples, Index columns, double mass, const BlockSource<double>& source,
             const Recipe& recipe) {
  Draft draft = recipe.fast ? encode_fast(samples, columns, mass, narrowed(source)).draft
                            : encode_exact(samples, columns, source);
  draft.mass = mass;
  return draft;
}

// The basis by float32 products, if that proves accurate enough.
std::optional<Draft> basis_in_single(const Centred& x, Truncation truncation, const Job& job) {
  const auto single = factor_in_single(x, truncation, job);
  if (!single) return std::nullopt;
  const Index k = single->factors.rank();
  const auto mass = static_cast<double>(k);
  if (!(single->turn <= kBasisShare * mass)) return std::nullopt;

  auto [draft, squared_lengths] =
      encode_fast(x.input.samples, k, mass, basis_of<float>(single->factors, job));
  for (const double square : squared_lengths) draft.drift.include(std::abs(square - 1) / 2);
  draft.drift.sum += single->turn;
  draft.drift.largest += single->turn;
  draft.mass = mass;
  if (!(draft.drift.sum <= kBasisShare * mass)) return std::nullopt;
  return std::move(draft);
}

Draft basis(const Input& input, const Recipe& recipe, const Job& job) {
  Centred x = centre(input, job);
  if (input.orthonormal) {
    for (Index j = 0; j < input.features; ++j) x.gain[j] = 1 / x.unit[j];  // its own scale
    return encode(input.samples, input.features, static_cast<double>(input.features),
                  samples_of(x, job), recipe);
  }
  if (recipe.fast) {
    if (auto draft = basis_in_single(x, recipe.truncation, job)) return std::move(*draft);
  }
  // The fast path leaves this step a hundredth of its tolerance, too little to keep account of.
  const double tolerance = recipe.fast ? kFastTolerance / 100 : kExactTolerance;
  const Factors factors = factor(std::move(x), recipe.truncation, tolerance, job);
  return encode(input.samples, factors.rank(), static_cast<double>(factors.rank()),
                basis_of<double>(factors, job), recipe);
}

std::optional<Scores> nuclear_score(const Operand& a, const Operand& b, const Recipe& recipe,
                                    bool graded, Workspace& work) {
  const double mass = std::min(a.mass, b.mass);
  // An exact score shares its tolerance with two bases; a fast one has them in its product's error.
  const double tolerance = recipe.fast ? 0.98 * kFastTolerance : 0.5 * kExactTolerance;
  const auto sum = work.nuclear_norm.of(work.product, tolerance * mass, graded, work.clock);
  if (!sum) return std::nullopt;
  const double score = std::clamp(*sum / mass, 0.0, 1.0);
  return Scores{score, score};
}

}  // namespace

Draft prepare_basis(const Input& input, const Recipe& recipe, const Job& job) {
  Draft draft = basis(input, recipe, job);
  draft.rank = draft.columns;
  draft.effective_rank = draft.mass;
  return draft;
}

Draft prepare_shape(const Input& input, const Recipe& recipe, const Job& job) {
  Centred x = centre(input, job);
  x.scale_to_unit_norm();
  const Index rank = rank_limit(x);
  // A wide set is replaced by UΣ, a rotation of it with fewer columns.
  std::optional<Factors> factors;
  BlockSource<double> source = samples_of(x, job);
  if (input.wide()) {
    factors = factor_whole(x, recipe.tolerance() / 100, job);
    scale(factors->vectors, [&](Index, Index j) { return factors->values[j]; });
    source = basis_of<double>(*factors, job);
  }
  Draft draft =
      encode(input.samples, factors ? factors->rank() : input.features, 1, source, recipe);
  draft.rank = rank;
  return draft;
}

std::optional<Scores> mean_correlation(const Operand& a, const Operand& b, const Recipe& recipe,
                                       Workspace& work) {
  return nuclear_score(a, b, recipe, false, work);
}

std::optional<Scores> procrustes_similarity(const Operand& a, const Operand& b,
                                            const Recipe& recipe, Workspace& work) {
  return nuclear_score(a, b, recipe, true, work);
}

OperandHeader largest_basis(Index samples, Index features, const Recipe& recipe) {
  Index columns = std::min(samples - 1, features);
  if (recipe.truncation.rank > 0) columns = std::min(columns, recipe.truncation.rank);
  const OperandHeader dense =
      shaped(recipe.fast ? Storage::kFloat32 : Storage::kFloat64, samples, columns);
  const OperandHeader quantised = shaped(Storage::kInt16, samples, columns);
  // Padding makes the integer storage the larger one for a few columns.
  return recipe.fast && quantised.bytes() > dense.bytes() ? quantised : dense;
}

}  // namespace svcca
