#include "core/measures/measures.hpp"

#include <stdexcept>

#include "core/measures/cka.hpp"
#include "core/measures/pwcca.hpp"
#include "core/measures/svcca.hpp"

namespace svcca {

const std::vector<Measure>& measures() {
  // clang-format off
  static const std::vector<Measure> table{
    // name          truncates whitens symmetric chance            samples
    {"svcca",        true,     true,   true,     Chance::kOfSubspaces, 2,
     prepare_basis, mean_correlation, largest_basis},
    {"cca",          false,    true,   true,     Chance::kOfSubspaces, 2,
     prepare_basis, mean_correlation, largest_basis},
    {"pwcca",        false,    true,   false,    Chance::kUnknown,     2,
     prepare_pwcca, weighted_correlation, largest_pwcca},
    {"cka",          false,    false,  true,     Chance::kOfKernels,   2,
     prepare_cka, kernel_alignment, largest_cka},
    {"cka_debiased", false,    false,  true,     Chance::kOfKernels,   4,
     prepare_debiased_cka, kernel_alignment, largest_cka},
    {"procrustes",   false,    false,  true,     Chance::kUnknown,     2,
     prepare_shape, procrustes_similarity, largest_basis},
  };
  // clang-format on
  return table;
}

const Measure& find_measure(const std::string& name) {
  std::string names;
  for (const Measure& measure : measures()) {
    if (name == measure.name) return measure;
    names += (names.empty() ? "'" : ", '") + std::string(measure.name) + "'";
  }
  throw std::invalid_argument("measure must be one of " + names + ", not '" + name + "'");
}

Footprint footprint(Index samples, Index features, const Recipe& recipe) {
  const OperandHeader header = recipe.measure->largest(samples, features, recipe);
  const auto real = [](Index count) { return static_cast<double>(count); };
  constexpr double kBlasBuffers = 1U << 21U;
  constexpr double kVectorsAFeature = 16;
  // CKA holds one square matrix, on the side that the recipe says. The others work on the smaller
  // side, where the SVD route holds the most at once. All may hold three blocks of the input.
  const bool kernel = recipe.measure->chance == Chance::kOfKernels;
  const Index side = recipe.few_samples ? samples : features;
  const double order = real(kernel ? side : std::min(samples, features));
  const double block = order * real(std::min(block_samples(features), std::max(samples, features)));
  // PWCCA's loadings are made beside the operand, and turned once for each pair.
  const double loadings = kernel ? 0 : real(header.extra_rows) * real(padded(header.extra_cols));
  const double preparing =
      (kernel ? 1 : 9) * order * order + 3 * block + kVectorsAFeature * real(features) + loadings;

  const double k = real(padded(header.columns) + kPanel);
  const double reducing = recipe.measure->symmetric ? 5 : 16;
  const double pairing = k * ((kernel ? 1 : reducing) * k + 512) + 2.25 * loadings;
  return {real(header.bytes()), 8 * preparing + kBlasBuffers, 8 * pairing};
}

}  // namespace svcca
