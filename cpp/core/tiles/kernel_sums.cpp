#include "core/tiles/kernel_sums.hpp"

#include <chrono>

#include "core/tiles/notes.hpp"
#include "core/tiles/tile_product.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

// The sums of the tiles so far, which are saved now and then.
class RunningSums {
 public:
  RunningSums(Index count, Index samples, const SavedSums* saved)
      : samples_(samples), saved_(saved) {
    if (saved != nullptr) state_ = saved->load(samples);
    const auto size = static_cast<std::size_t>(1 + count);
    if (state_.size() != size) state_.assign(size, 0);
  }

  [[nodiscard]] Index finished_tiles() const { return static_cast<Index>(state_.front()); }
  [[nodiscard]] double* sums() { return state_.data() + 1; }

  void save() {
    if (saved_ != nullptr) saved_->save(samples_, state_);
    last_save_ = Clock::now();
  }

  void finish_tile() {
    ++state_.front();
    if (saved_ == nullptr) return;
    const std::chrono::duration<double> unsaved = Clock::now() - last_save_;
    if (unsaved.count() >= saved_->seconds_between_saves) save();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Index samples_;
  const SavedSums* saved_;
  std::vector<double> state_;
  Clock::time_point last_save_ = Clock::now();
};

// A tile's sums of squares by line are those of its padded rows, and then those of its columns.
Index lines_of(const KernelTile& tile) { return padded(tile.rows.count) + tile.cols.count; }

// A column of a tile is, mirrored, part of a row of the kernel too.
void add_lines(const KernelTile& tile, const double* lines, double* rows) {
  const double* columns = lines + padded(tile.rows.count);
  for (Index i = 0; i < tile.rows.count; ++i) rows[tile.rows.first + i] += lines[i];
  for (Index j = 0; j < tile.cols.count; ++j) rows[tile.cols.first + j] += columns[j];
}

}  // namespace

template <class T>
KernelSums sum_kernel_products(const KernelPairs& wanted, const PartLayout& layout,
                               const TileSource<T>& source, Summing summing, const Job& job) {
  const auto sets = static_cast<Index>(wanted.sets.size());
  const auto pairs = static_cast<Index>(wanted.pairs.size());
  std::vector<IndexPair> products = wanted.pairs;
  for (Index i = 0; i < sets; ++i) products.push_back({i, i});
  const DotProducts dots(products);
  const auto in_integers = [](const Operand* set) { return set->is_quantised(); };
  const bool with_rows =
      layout.part_count() == 1 && std::any_of(wanted.sets.begin(), wanted.sets.end(), in_integers);
  const Index sets_with_rows = with_rows ? sets : 0;

  // A tile gives the sums by line of each set, and then all the dot products.
  const TileGrid grid(layout);
  const auto holds_tiles = [](const Operand* set) { return notes_of(*set).holds_tiles != 0; };
  const bool all_hold_tiles = std::all_of(wanted.sets.begin(), wanted.sets.end(), holds_tiles);
  // The sets' tiles lie a little apart, so that they do not compete for one part of the cache.
  const Index room_a_set = all_hold_tiles ? 0 : grid.most_entries() + kPanel;
  std::vector<Matrix<T>> rooms(job.workers());
  const auto multiply_tiles = [&](const KernelTile& tile, int worker) {
    const View<T> room = rooms[worker].reshape(room_a_set, sets);
    std::vector<const T*> tiles(sets);
    TileSums sums(sets_with_rows * lines_of(tile));
    share(sets, [&](Index i, int) {
      tiles[i] = source(i, tile, room.col(i));
      if constexpr (std::is_same_v<T, float>) {
        if (!with_rows) return;
        const Index rows = padded(tile.rows.count);
        double* lines = &sums[i * lines_of(tile)];
        kernels().sum_squares_by_line(tiles[i], rows, tile.cols.count, lines, lines + rows);
      }
    });
    const std::vector<double> found = dots.of(tiles, tile.entries(), summing);
    sums.insert(sums.end(), found.begin(), found.end());
    return sums;
  };

  const Index total_count = (pairs + sets) * layout.subset_count();
  RunningSums running(total_count + layout.places * sets_with_rows, layout.places, wanted.saved);
  const View<double> totals{running.sums(), pairs + sets, layout.subset_count(), pairs + sets};
  const View<double> rows{totals.data + total_count, layout.places, sets_with_rows, layout.places};
  const auto include = [&](const KernelTile& tile, const TileSums& sums) {
    for (Index i = 0; i < rows.cols; ++i) add_lines(tile, &sums[i * lines_of(tile)], rows.col(i));
    const double* found = &sums[rows.cols * lines_of(tile)];
    for (Index s = 0; s < totals.cols; ++s) {
      if (!layout.holds(s, tile.row_part) || !layout.holds(s, tile.col_part)) continue;
      // Twice, for the tile's mirror image under the diagonal.
      for (Index p = 0; p < totals.rows; ++p) totals(p, s) += 2 * found[p];
    }
    running.finish_tile();
    const auto done = static_cast<double>(tile.offset + tile.entries());
    wanted.reached(done / static_cast<double>(grid.entries()));
  };
  sum_over_tiles(grid, job, multiply_tiles, include, wanted.at_once, running.finished_tiles());
  if (wanted.others_follow) running.save();
  return {transposed(totals.row_range(pairs, sets)), transposed(totals.row_range(0, pairs)),
          clone(rows)};
}

template KernelSums sum_kernel_products(const KernelPairs&, const PartLayout&,
                                        const TileSource<float>&, Summing, const Job&);
template KernelSums sum_kernel_products(const KernelPairs&, const PartLayout&,
                                        const TileSource<double>&, Summing, const Job&);

double kernel_tile_bytes(Index samples, Index entry_bytes) {
  constexpr Index kSumsOfItsPairs = 16384;
  constexpr Index kVectors = 4;  // of the samples, for the sums by row and the error bound
  const Index side = padded(std::min(samples, kTileSide));
  return static_cast<double>(side * side * entry_bytes + kSumsOfItsPairs + 8 * kVectors * samples);
}

}  // namespace svcca
