#include "core/pairs/permutation.hpp"

#include <random>

#include "core/base/tolerances.hpp"
#include "core/pairs/nuclear_norm.hpp"

namespace svcca {
namespace {

struct Shuffler {
  Matrix<double> shuffled;
  std::vector<Index> order;
  Product product;
  NuclearNorm nuclear_norm;
  StageClock clock;
};

// Fisher–Yates by hand, since std::shuffle differs from one standard library to the next.
void shuffle(std::vector<Index>& order, Index count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  order.resize(count);
  for (Index i = 0; i < count; ++i) {
    order[i] = i;
    std::swap(order[i], order[random() % static_cast<std::uint64_t>(i + 1)]);
  }
}

}  // namespace

std::vector<double> permuted_scores(ConstView<double> a, ConstView<double> b,
                                    const std::vector<std::uint64_t>& seeds, Job& job) {
  if (a.rows > b.rows) std::swap(a, b);
  const auto rank = static_cast<double>(a.rows);
  std::vector<double> scores(seeds.size());
  std::vector<Shuffler> workers(job.workers());
  parallel_for(static_cast<Index>(seeds.size()), job, [&](Index item, int worker) {
    Shuffler& w = workers[worker];
    shuffle(w.order, a.cols, seeds[item]);
    w.shuffled.reshape(a.rows, a.cols);
    for (Index i = 0; i < a.cols; ++i) std::copy_n(a.col(w.order[i]), a.rows, w.shuffled.col(i));
    w.product.compute(w.shuffled, b, job);
    // A float64 product has no error of its own, so it is never refused.
    const auto sum = w.nuclear_norm.of(w.product, kExactTolerance / 2 * rank, false, w.clock);
    scores[item] = std::clamp(sum.value_or(0) / rank, 0.0, 1.0);
    job.advance(1);
  });
  return scores;
}

}  // namespace svcca
