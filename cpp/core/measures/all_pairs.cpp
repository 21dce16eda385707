#include "core/measures/all_pairs.hpp"

#include <limits>
#include <numeric>
#include <stdexcept>

namespace svcca {
namespace {

// The indices 0 … count − 1, by descending size. Starting on the largest items keeps every worker
// busy to the end, and lets each work space grow once.
template <class Size>
std::vector<Index> largest_first(std::size_t count, Size size) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) { return size(i) > size(j); });
  return order;
}

// Orders the pairs in square tiles, whose two groups of operands fit a shared cache together, or
// else hold `together` operands each.
std::vector<Index> schedule(const std::vector<Operand>& operands, ConstView<std::int64_t> pairs,
                            Index together) {
  constexpr Index kGroupBytes = 4U << 20U;
  struct Seat {
    Index group;
    Index position;
  };
  std::vector<Seat> seats(operands.size());
  Seat next{0, 0};
  Index filled = 0;
  for (const Index i :
       largest_first(operands.size(), [&](Index j) { return operands[j].columns; })) {
    filled += operands[i].bytes();
    if (filled > kGroupBytes && next.position % together == 0) {
      ++next.group;
      filled = operands[i].bytes();
    }
    seats[i] = next;
    ++next.position;
  }

  std::vector<std::pair<std::array<Index, 2>, Index>> keyed(pairs.cols);
  const auto count = static_cast<Index>(operands.size()) + 1;
  for (Index p = 0; p < pairs.cols; ++p) {
    Seat a = seats[pairs(0, p)];
    Seat b = seats[pairs(1, p)];
    if (a.position < b.position) std::swap(a, b);
    keyed[p] = {{a.group * count + b.group, a.position * count + b.position}, p};
  }
  std::sort(keyed.begin(), keyed.end());
  std::vector<Index> order(pairs.cols);
  std::transform(keyed.begin(), keyed.end(), order.begin(), [](const auto& k) { return k.second; });
  return order;
}

// How many pairs a worker takes at once: enough that the shared counter is seldom touched.
Index pairs_per_turn(const std::vector<Operand>& operands, Index pairs, Index together,
                     int workers) {
  constexpr Index kProductsPerTurn = 1U << 25U;
  constexpr Index kMost = 4096;
  if (together > 1)
    return std::clamp<Index>(ceil_div(pairs, Index{2} * workers), 1, together * together);
  Index largest = 1;
  for (const Operand& p : operands) {
    largest = std::max(largest, p.samples * padded(p.columns) * padded(p.columns));
  }
  return std::clamp<Index>(std::min(kProductsPerTurn / largest, pairs / (Index{8} * workers)), 1,
                           kMost);
}

void check_pairs(const std::vector<Operand>& operands, ConstView<std::int64_t> pairs) {
  const auto known = [&](Index i) { return i >= 0 && i < static_cast<Index>(operands.size()); };
  for (Index p = 0; p < pairs.cols; ++p) {
    if (!known(pairs(0, p)) || !known(pairs(1, p))) throw std::out_of_range("no such prepared set");
    if (operands[pairs(0, p)].samples != operands[pairs(1, p)].samples) {
      throw std::invalid_argument("two prepared sets have different samples or recipes");
    }
  }
}

}  // namespace

std::vector<Pages> prepare_sets(const std::vector<Input>& inputs,
                                const std::vector<std::string>& names, const Recipe& recipe,
                                Job& job) {
  const auto order = largest_first(inputs.size(), [&](Index i) { return inputs[i].features; });
  std::vector<Pages> operands(inputs.size());
  parallel_for(static_cast<Index>(inputs.size()), job, [&](Index item, int) {
    const Index i = order[item];
    try {
      operands[i] = recipe.measure->prepare(inputs[i], recipe, job).finish();
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(names.at(i) + " " + error.what());
    }
    job.advance(1);
  });
  return operands;
}

StageClock score_pairs(const std::vector<Operand>& operands, ConstView<std::int64_t> pairs,
                       const Recipe& recipe, View<double> scores, Job& job) {
  constexpr double kRefused = std::numeric_limits<double>::quiet_NaN();
  check_pairs(operands, pairs);
  const Index together = recipe.measure->scorer(recipe)->sets_together();
  const std::vector<Index> order = schedule(operands, pairs, together);
  const Index turn = pairs_per_turn(operands, pairs.cols, together, job.workers());
  // Each is made by its own worker, so that it is near that core and shares no cache line.
  std::vector<std::unique_ptr<Scorer>> scorers(job.workers());

  parallel_for(ceil_div(pairs.cols, turn), job, [&](Index item, int worker) {
    if (!scorers[worker]) scorers[worker] = recipe.measure->scorer(recipe);
    const Index* own = &order[item * turn];
    std::vector<Pair> some(std::min(turn, pairs.cols - item * turn));
    for (std::size_t i = 0; i < some.size(); ++i) {
      some[i] = {&operands[pairs(0, own[i])], &operands[pairs(1, own[i])], std::nullopt};
    }
    scorers[worker]->clock.start();
    scorers[worker]->score(some, job);
    Index scored = 0;
    for (std::size_t i = 0; i < some.size(); ++i) {
      const auto& result = some[i].scores;
      scores(0, own[i]) = result ? result->forward : kRefused;
      scores(1, own[i]) = result ? result->backward : kRefused;
      scored += result ? 1 : 0;
    }
    job.advance(scored);
  });

  StageClock total;
  for (const auto& scorer : scorers) {
    for (std::size_t i = 0; scorer && i < total.seconds.size(); ++i) {
      total.seconds[i] += scorer->clock.seconds[i];
    }
  }
  return total;
}

}  // namespace svcca
