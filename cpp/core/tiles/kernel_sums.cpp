#include "core/tiles/kernel_sums.hpp"

#include <chrono>

#include "core/tiles/tile_product.hpp"

namespace svcca {
namespace {

// The sums of the tiles so far, which are saved now and then.
class RunningSums {
 public:
  RunningSums(Index products, Index subsets, Index samples, const SavedSums* saved)
      : products_(products), subsets_(subsets), samples_(samples), saved_(saved) {
    if (saved != nullptr) state_ = saved->load(samples);
    const auto size = static_cast<std::size_t>(1 + products * subsets);
    if (state_.size() != size) state_.assign(size, 0);
  }

  [[nodiscard]] Index finished_tiles() const { return static_cast<Index>(state_.front()); }
  [[nodiscard]] View<double> totals() { return {&state_[1], products_, subsets_, products_}; }

  void finish_tile() {
    ++state_.front();
    if (saved_ == nullptr) return;
    const std::chrono::duration<double> unsaved = Clock::now() - last_save_;
    if (unsaved.count() < saved_->seconds_between_saves) return;
    saved_->save(samples_, state_);
    last_save_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Index products_, subsets_, samples_;
  const SavedSums* saved_;
  std::vector<double> state_;
  Clock::time_point last_save_ = Clock::now();
};

}  // namespace

template <class T>
KernelSums sum_kernel_products(const KernelPairs& wanted, const PartLayout& layout,
                               const TileSource<T>& source, Summing summing, const Job& job) {
  const auto sets = static_cast<Index>(wanted.sets.size());
  const auto pairs = static_cast<Index>(wanted.pairs.size());
  std::vector<IndexPair> products = wanted.pairs;
  for (Index i = 0; i < sets; ++i) products.push_back({i, i});
  const DotProducts dots(products);

  const TileGrid grid(layout);
  std::vector<Matrix<T>> rooms(job.workers());
  const auto multiply_tiles = [&](const KernelTile& tile, int worker) {
    // An odd number of cache lines apart, so that the sets do not compete for one part of the
    // cache.
    const View<T> room = rooms[worker].reshape(grid.most_entries() + kPanel, sets);
    std::vector<const T*> tiles(sets);
    share(sets, [&](Index i, int) { tiles[i] = source(*wanted.sets[i], tile, room.col(i)); });
    return dots.of(tiles, tile.entries(), summing);
  };

  RunningSums running(pairs + sets, layout.subset_count(), layout.places, wanted.saved);
  const View<double> totals = running.totals();
  const auto include = [&](const KernelTile& tile, const TileSums& sums) {
    for (Index s = 0; s < totals.cols; ++s) {
      if (!layout.holds(s, tile.row_part) || !layout.holds(s, tile.col_part)) continue;
      // Twice, for the tile's mirror image under the diagonal.
      for (Index p = 0; p < totals.rows; ++p) totals(p, s) += 2 * sums[p];
    }
    running.finish_tile();
    const auto done = static_cast<double>(tile.offset + tile.entries());
    wanted.reached(done / static_cast<double>(grid.entries()));
  };
  sum_over_tiles(grid, job, multiply_tiles, include, wanted.at_once, running.finished_tiles());
  return {transposed(totals.row_range(pairs, sets)), transposed(totals.row_range(0, pairs))};
}

template KernelSums sum_kernel_products(const KernelPairs&, const PartLayout&,
                                        const TileSource<float>&, Summing, const Job&);
template KernelSums sum_kernel_products(const KernelPairs&, const PartLayout&,
                                        const TileSource<double>&, Summing, const Job&);

double kernel_tile_bytes(Index samples, Index entry_bytes) {
  constexpr Index kSumsOfItsPairs = 16384;
  const Index side = padded(std::min(samples, kTileSide));
  return static_cast<double>((side * side + kPanel) * entry_bytes + kSumsOfItsPairs);
}

}  // namespace svcca
