#include "core/tiles/distance_set.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "core/base/tolerances.hpp"
#include "core/sets/triangle.hpp"
#include "core/tiles/distance_tiles.hpp"
#include "core/tiles/linear_set.hpp"
#include "core/tiles/median.hpp"
#include "core/tiles/tile_product.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

constexpr Index kColumns = 2;  // the lengths and the shares
constexpr Index kLargestSample = 1U << 16U;

template <class T>
constexpr Storage kStorageOf = std::is_same_v<T, float> ? Storage::kFloat32 : Storage::kFloat64;

template <class T>
View<T> view_of(const KernelTile& tile, T* memory) {
  return tile_at(memory, tile.rows.count, tile.cols.count);
}

// The rows of a tile's column that lie above the diagonal of the whole matrix.
Index rows_above(const KernelTile& tile, Index column) {
  return tile.on_diagonal() ? column : tile.rows.count;
}

template <class T>
DistanceTiles<T> distances_of(const Operand& points) {
  return {points.dense<T>(), noted_column(points, kLengthColumn)};
}

// The three steps from a tile of squared distances to a finished one ----------------------------

// A Gaussian is taken less 1, which the centring removes anyway, so that a broad one keeps its
// digits. Either function leaves a zero as it is.
template <class T>
void apply_function(const KernelTile& tile, T* memory, double rate) {
  const TriangleKernels<T>& use = real_kernels<T>().triangles;
  if (rate > 0) {
    use.to_gaussians(memory, tile.entries(), rate);
  } else {
    use.to_roots(memory, tile.entries());
  }
}

template <class T>
void centre_tile(const KernelTile& tile, T* memory, const double* shares) {
  const View<T> entries = view_of(tile, memory);
  for (Index j = 0; j < entries.cols; ++j) {
    real_kernels<T>().triangles.shift_column(entries.col(j), entries.rows, shares + tile.rows.first,
                                             shares[tile.cols.first + j], 1);
  }
  if (tile.on_diagonal()) fold_diagonal(entries);
}

// A float64 tile of a fast operand is brought to unit length first, or it could underflow.
void narrow_tile(const double* from, Index entries, double log_norm, float* to) {
  const double gain = std::exp2(-log_norm);
  std::transform(from, from + entries, to,
                 [gain](double value) { return static_cast<float>(value * gain); });
}

template <class T>
void make_finished_tile(const Operand& points, const KernelTile& tile, T* memory, const Job& job) {
  distances_of<T>(points).write(tile, memory, job);
  apply_function(tile, memory, notes_of(points).rate);
  centre_tile(tile, memory, noted_column(points, kShareColumn));
}

// The passes of one set ------------------------------------------------------------------------

// Finds a set's notes in arithmetic T. If it `keeps` the tiles, it works on them where they lie.
template <class T>
class Passes {
 public:
  Passes(const Centred& x, bool keeps, const Job& job)
      : points(store_in_floats<T>(x, {true, false, kColumns, {{}, x.input.samples, 1}}, job)),
        n_(x.input.samples),
        grid_(n_),
        keeps_(keeps),
        rooms_(job.workers()),
        job_(job) {}

  Draft points;

  [[nodiscard]] DistanceTiles<T> distances() const { return distances_of<T>(points.view()); }

  // Returns the squared norms of the kernel around its centring.
  Norms note(double bandwidth) {
    if (keeps_) {
      Draft tiles = draft_with_notes(shaped(kStorageOf<T>, grid_.entries(), 1), n_, n_, 0);
      kept_entries_ = tiles.dense<T>().data;
      kept_ = std::move(tiles);
      for_each_tile(
          [&](const KernelTile& tile, int) { distances().write(tile, kept_tile(tile), job_); });
    }
    if (bandwidth > 0) note_rate(bandwidth);
    const Norms norms = note_shares();
    points.effective_rank = norms.trace * norms.trace / norms.after;
    points.log_norm = std::log2(norms.after) / 2;
    return norms;
  }

  // The operand, with its tiles in Out if it keeps them.
  template <class Out>
  Draft finish() && {
    if (!kept_) return std::move(points);
    Draft tiles = std::move(*kept_);
    const double* shares = noted_column(points, kShareColumn);
    for_each_tile([&](const KernelTile& tile, int) { centre_tile(tile, kept_tile(tile), shares); });
    if constexpr (!std::is_same_v<T, Out>) {
      Draft narrow = draft_with_notes(shaped(kStorageOf<Out>, grid_.entries(), 1), n_, n_, 0);
      narrow_tile(kept_entries_, grid_.entries(), points.log_norm, narrow.dense<Out>().data);
      tiles = std::move(narrow);
    }
    notes_of(tiles).holds_tiles = 1;
    tiles.effective_rank = points.effective_rank;
    tiles.drift = points.drift;
    return tiles;
  }

 private:
  template <class Use>
  void for_each_tile(const Use& use) {
    parallel_for(grid_.count(), job_,
                 [&](Index number, int worker) { use(grid_[number], worker); });
  }

  T* kept_tile(const KernelTile& tile) { return kept_entries_ + tile.offset; }

  T* squared_distances(const KernelTile& tile, int worker) {
    if (keeps_) return kept_tile(tile);
    T* memory = rooms_[worker].reshape(grid_.most_entries(), 1).data;
    distances().write(tile, memory, job_);
    return memory;
  }

  void note_rate(double bandwidth) {
    const auto pass = [&](const NumberSink<T>& sink) {
      for_each_tile([&](const KernelTile& tile, int worker) {
        const View<T> entries = view_of(tile, squared_distances(tile, worker));
        std::vector<ConstView<T>> runs(entries.cols);
        for (Index j = 0; j < entries.cols; ++j) {
          runs[j] = entries.columns(j, 1).row_range(0, rows_above(tile, j));
        }
        sink(runs);
      });
    };
    const Index count = triangle_size(n_ - 1);
    const Index drawn = count < 32768 ? 0 : std::clamp<Index>(count / 2048, 512, kLargestSample);
    const double median = median_in_passes<T>(pass, count, distances().sample(drawn));
    if (median == 0) {
      throw std::invalid_argument(
          "has no RBF CKA: most of its samples are the same, so their median distance is 0");
    }
    // Past these limits the kernel is the identity, or linear, to every digit.
    const double rate = std::clamp(0.5 / bandwidth / bandwidth, 1e-60, 1e100) / median;
    notes_of(points).rate = std::min(rate, 1e300);
  }

  // Double centring takes shares[i] + shares[j] from entry (i, j).
  Norms note_shares() {
    const RealKernels<T>& use = real_kernels<T>();
    // A tile gives the sums of its rows, those of its columns, and the sum of its squares.
    const auto sum_tile = [&](const KernelTile& tile, int worker) {
      T* memory = squared_distances(tile, worker);
      apply_function(tile, memory, notes_of(points).rate);
      const View<T> entries = view_of(tile, memory);
      TileSums sums(entries.rows + entries.cols + 1);
      for (Index j = 0; j < entries.cols; ++j) {
        sums[entries.rows + j] =
            use.triangles.add_column(entries.col(j), entries.rows, sums.data());
      }
      sums.back() = use.dot(memory, memory, tile.entries());
      return sums;
    };
    double* shares = noted_column(points, kShareColumn);
    double before = 0;
    sum_over_tiles(grid_, job_, sum_tile, [&](const KernelTile& tile, const TileSums& sums) {
      auto next = sums.begin();
      for (Index i = 0; i < tile.rows.count; ++i) shares[tile.rows.first + i] += *next++;
      for (Index j = 0; j < tile.cols.count; ++j) shares[tile.cols.first + j] += *next++;
      before += 2 * *next;
    });

    const auto n = static_cast<double>(n_);
    const double half_mean = std::accumulate(shares, shares + n_, 0.0) / (2 * n);
    for (Index i = 0; i < n_; ++i) shares[i] = (shares[i] - half_mean) / n;
    // What is taken away is orthogonal to what is left, and the diagonal was zero.
    const double total = std::accumulate(shares, shares + n_, 0.0);
    const double taken = 2 * n * kernels().f64.dot(shares, shares, n_) + 2 * total * total;
    return {before, before - taken, -2 * total};
  }

  Index n_;
  TileGrid grid_;
  bool keeps_;
  std::optional<Draft> kept_;
  T* kept_entries_ = nullptr;
  std::vector<Matrix<T>> rooms_;
  const Job& job_;
};

std::optional<Draft> in_float32(const Centred& x, const DistancePlan& plan, const Job& job) {
  constexpr double kRounding = 4e-8;   // of an entry, twice, in the root mean square
  constexpr double kSmallest = 1e-40;  // a squared norm whose entries are safe from underflow
  // The function's relative change over that of d², at most.
  const double sensitivity = plan.bandwidth > 0 ? 1 : 0.5;
  Passes<float> passes(x, plan.keeps_tiles, job);
  const auto error = measure_error(passes.distances(), x, job);
  if (!error || !(error->typical + error->nearest < kFastTolerance)) return std::nullopt;
  const Norms norms = passes.note(plan.bandwidth);
  const double magnified = std::sqrt(norms.before / norms.after);
  const double drift = magnified * std::hypot(sensitivity * error->typical, kRounding) +
                       sensitivity * error->nearest + 2 * kRounding;
  if (!(drift <= 0.4 * kFastTolerance && norms.after > kSmallest)) return std::nullopt;
  passes.points.drift.include(drift);
  return std::move(passes).finish<float>();
}

}  // namespace

Draft store_for_distances(const Centred& x, const DistancePlan& plan, const Job& job) {
  constexpr Index kFewestInFloat32 = 256;  // or the checks would cost more than they save
  if (plan.fast && x.input.samples >= kFewestInFloat32) {
    if (auto draft = in_float32(x, plan, job)) return std::move(*draft);
  }
  Passes<double> passes(x, plan.keeps_tiles, job);
  passes.note(plan.bandwidth);
  if (!plan.fast) return std::move(passes).finish<double>();
  passes.points.drift.include(0x1p-24);
  return std::move(passes).finish<float>();
}

template <class T>
const T* distance_kernel_tile(const Operand& set, const KernelTile& tile, T* room, const Job& job) {
  const bool holds_tiles = notes_of(set).holds_tiles != 0;
  if (set.storage == kStorageOf<T>) {
    if (holds_tiles) return set.dense<T>().data + tile.offset;
    make_finished_tile(set, tile, room, job);
    return room;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (set.storage == Storage::kFloat64 && !holds_tiles) {
      thread_local Matrix<double> wide;
      make_finished_tile(set, tile, wide.reshape(tile.entries(), 1).data, job);
      narrow_tile(wide.data, tile.entries(), set.log_norm, room);
      return room;
    }
  }
  throw std::invalid_argument("a prepared set has another recipe");
}

template const float* distance_kernel_tile(const Operand&, const KernelTile&, float*, const Job&);
template const double* distance_kernel_tile(const Operand&, const KernelTile&, double*, const Job&);

double distance_set_bytes(Index samples, Index features, const DistancePlan& plan) {
  if (!plan.keeps_tiles) {
    return note_bytes(samples, kColumns) + 8 * static_cast<double>(samples * features);
  }
  return note_bytes(samples, 0) +
         (plan.fast ? 4 : 8) * static_cast<double>(TileGrid(samples).entries());
}

double distance_set_work_bytes(Index samples, Index features, const DistancePlan& plan) {
  constexpr double kVectorsAFeature = 64;
  const TileGrid grid(samples);
  double bytes = tile_product_bytes(samples, features) +
                 16 * static_cast<double>(grid.most_entries()) +
                 8 * kVectorsAFeature * static_cast<double>(features);
  if (plan.bandwidth > 0) {
    const Index count = triangle_size(samples - 1);
    bytes += median_bytes(count) + 8 * static_cast<double>(std::min(count, kLargestSample));
  }
  if (plan.keeps_tiles) {
    bytes += distance_set_bytes(samples, features, {plan.bandwidth, plan.fast, false});
    // A fast set that has to be worked in float64 holds its tiles in both for a moment.
    if (plan.fast) bytes += 8 * static_cast<double>(grid.entries());
  }
  return bytes;
}

}  // namespace svcca
