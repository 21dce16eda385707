#include "core/measures.hpp"

#include <stdexcept>

#include "core/cka.hpp"
#include "core/pwcca.hpp"
#include "core/svcca.hpp"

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
  const double order = real(header.samples > samples ? samples : std::min(samples, features));
  const double k = real(padded(header.columns) + kPanel);
  // The SVD route holds the most square matrices at once, and three blocks of the input.
  const double block = order * real(std::min(block_samples(features), std::max(samples, features)));
  const double squares = header.samples > samples ? 1 : 9;
  return {
      real(header.bytes()), 8 * (squares * order * order + 3 * block + 8 * real(features)),
      8 * k * ((recipe.measure->symmetric ? 5 : 14) * k + 512) + 8 * k * real(header.extra_rows)};
}

}  // namespace svcca
