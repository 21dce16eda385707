// The only place that lists the measures.
#include <stdexcept>

#include "core/measures/cka.hpp"
#include "core/measures/debiased_cka.hpp"
#include "core/measures/distance_kernels.hpp"
#include "core/measures/knn.hpp"
#include "core/measures/mean_correlation.hpp"
#include "core/measures/procrustes.hpp"
#include "core/measures/pwcca.hpp"
#include "core/measures/rsa.hpp"

namespace svcca {

const std::vector<Measure>& measures() {
  // clang-format off
  static const std::vector<Measure> table{
    svcca_measure(),
    cca_measure(),
    pwcca_measure(),
    cka_measure(),
    debiased_cka_measure(),
    procrustes_measure(),
    rbf_cka_measure(),
    distance_correlation_measure(),
    rsa_measure(),
    knn_measure(),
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

}  // namespace svcca
