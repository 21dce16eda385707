#include "core/tiles/distance_tiles.hpp"

#include <cmath>
#include <random>

#include "core/tiles/tile_product.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

// A squared distance under this share of the two squared lengths is found by subtraction.
template <class T>
constexpr double kNearness = sizeof(T) == 4 ? 0x1p-5 : 0x1p-10;

// The same places every time, and with every standard library.
class Picker {  // NOLINT(bugprone-random-generator-seed)
 public:
  Index below(Index count) {
    return static_cast<Index>(random_() % static_cast<std::uint64_t>(count));
  }
  Index other_than(Index sample, Index count) { return (sample + 1 + below(count - 1)) % count; }

 private:
  std::mt19937_64 random_;
};

// Turns the inner products of one sample with some others into squared distances. Returns how many
// of those had to be subtracted.
template <class T>
Index to_distances(const DistanceTiles<T>& set, Index sample, Range others, T* products) {
  const RealKernels<T>& use = real_kernels<T>();
  const Index close = use.triangles.to_squared_distances(
      products, others.count, set.lengths + others.first, set.lengths[sample], kNearness<T>);
  for (Index i = 0; close > 0 && i < others.count; ++i) {
    if (products[i] >= 0) continue;
    products[i] = static_cast<T>(use.squared_distance(
        set.points.col(sample), set.points.col(others.first + i), set.points.rows));
  }
  return close;
}

// The square of a distance's relative error.
double squared_error(double found, const Centred& x, Index i, Index j, View<double> room) {
  x.load<double>(0, i, room.columns(0, 1));
  x.load<double>(0, j, room.columns(1, 1));
  const double truth = kernels().f64.squared_distance(room.col(0), room.col(1), room.rows);
  return found == truth ? 0 : std::pow(found / truth - 1, 2);
}

}  // namespace

template <class T>
void DistanceTiles<T>::write(const KernelTile& tile, T* memory, const Job& job) const {
  const View<T> out = tile.view_at(memory);
  multiply_samples<T>(points, tile.rows, tile.cols, out, job);
  for (Index j = 0; j < out.cols; ++j) {
    const Index rows = tile.rows_above(j);
    to_distances(*this, tile.cols.first + j, {tile.rows.first, rows}, out.col(j));
    std::fill(out.col(j) + rows, out.col(j) + out.rows, T{});
  }
}

template <class T>
std::vector<double> DistanceTiles<T>::sample(Index count) const {
  Picker picker;
  std::vector<double> distances(count);
  for (double& distance : distances) {
    const Index i = picker.below(points.cols);
    const Index j = picker.other_than(i, points.cols);
    distance = real_kernels<T>().squared_distance(points.col(i), points.col(j), points.rows);
  }
  return distances;
}

template struct DistanceTiles<float>;
template struct DistanceTiles<double>;

// Some samples from all over the set are multiplied with every other, by the tiles' own arithmetic.
std::optional<DistanceError> measure_error(const DistanceTiles<float>& tiles, const Centred& x,
                                           const Job& job) {
  constexpr Index kChecks = 64;
  const Index n = tiles.points.cols;
  struct Check {
    Index sample = 0;
    Index other = 0;  // picked at random
    Index nearest = 0;
    float to_other = 0;
    float to_nearest = std::numeric_limits<float>::max();
  };
  std::vector<Check> checks(kChecks);
  const Matrix<float> checked(tiles.points.rows, kChecks);
  Picker picker;
  for (Index c = 0; c < kChecks; ++c) {
    checks[c].sample = picker.below(n);
    checks[c].other = picker.other_than(checks[c].sample, n);
    copy(tiles.points.columns(checks[c].sample, 1), checked.columns(c, 1));
  }

  const Matrix<float> room(kTileSide, kChecks);
  Index close = -kChecks;  // each is close to itself
  for (Index first = 0; first < n; first += kTileSide) {
    const Range others{first, std::min(kTileSide, n - first)};
    const View<float> tile = tile_at(room.data, others.count, kChecks);
    multiply_samples(tiles.points.columns(first, others.count), checked, tile, job);
    for (Index c = 0; c < kChecks; ++c) {
      Check& check = checks[c];
      close += to_distances(tiles, check.sample, others, tile.col(c));
      for (Index i = 0; i < others.count; ++i) {
        if (first + i == check.other) check.to_other = tile(i, c);
        if (tile(i, c) >= check.to_nearest || first + i == check.sample) continue;
        check.nearest = first + i;
        check.to_nearest = tile(i, c);
      }
    }
  }
  if (close > n * kChecks / 32) return std::nullopt;

  const Matrix<double> two(tiles.points.rows, 2);
  double typical = 0;
  double nearest = 0;
  for (const Check& check : checks) {
    typical += squared_error(check.to_other, x, check.sample, check.other, two);
    nearest += squared_error(check.to_nearest, x, check.sample, check.nearest, two);
  }
  return DistanceError{std::sqrt(typical / kChecks), std::sqrt(nearest / kChecks)};
}

}  // namespace svcca
