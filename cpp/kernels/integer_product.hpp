// C = AᵀB, or C += AᵀB, for one block of rows of two quantised matrices.
//
//   layout: a and b are QuantisedBlocks; C is column-major, with room for a.cols rows padded to 16.
//           With `upper`, only the 16 × 16 tiles on or above the diagonal are written.
//   error:  the integer sums are exact (see quantise.hpp); scaling them rounds to 2 ε of float32
//
// A register tile holds kTilePanels panels of A by kTileColumns columns of B. One panel of B stays
// in the first-level cache while a band of A streams past it from the second.
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/unroll.hpp"

namespace svcca {
namespace {

constexpr int kTilePanels = kRegisters == 32 ? 3 : 1;
constexpr int kTileColumns = kRegisters == 32 ? 8 : 6;
constexpr Index kBandPanels = 24;  // 192 KB of A, at 256 rows

struct Tile {
  const std::int32_t* a;
  const std::int32_t* b;
  const float* a_steps;
  const float* b_steps;
  Index pairs;
  float* c;
  Index stride;
  bool add;
};

template <int kVectors, int kColumns>
void multiply_tile(const Tile& t) {
  constexpr int kWidth = Words::width;
  const Index length = t.pairs * kPanel;
  Words sums[kColumns][kVectors];
  unroll<kColumns>([&](int j) { unroll<kVectors>([&](int v) { sums[j][v] = Words::all(0); }); });

#ifdef __GNUC__
#pragma GCC unroll 2
#endif
  for (Index at = 0; at < length; at += kPanel) {
    Words a[kVectors];
    unroll<kVectors>([&](Index v) {
      a[v] = Words::load(t.a + v * kWidth / kPanel * length + v * kWidth % kPanel + at);
    });
    unroll<kColumns>([&](int j) {
      const Words b = Words::all(t.b[at + j]);
      unroll<kVectors>([&](int v) { sums[j][v] = plus_pair_products(sums[j][v], a[v], b); });
    });
  }

  unroll<kColumns>([&](int j) {
    unroll<kVectors>([&](Index v) {
      float* c = t.c + j * t.stride + v * kWidth;
      const Floats step = Floats::load(t.a_steps + v * kWidth) * Floats::all(t.b_steps[j]);
      plus_product(t.add ? Floats::load(c) : Floats::all(0), sums[j][v].to_floats(), step).store(c);
    });
  });
}

// Picks the tile of exactly this size, for the edges.
template <int kVectors = kTilePanels * kPanel / Words::width, int kColumns = kTileColumns>
void multiply_any_tile(const Tile& t, Index vectors, Index columns) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return multiply_any_tile<kVectors - 1, kColumns>(t, vectors, columns);
  }
  if constexpr (kColumns > 1) {
    if (columns < kColumns) return multiply_any_tile<kVectors, kColumns - 1>(t, vectors, columns);
  }
  multiply_tile<kVectors, kColumns>(t);
}

inline void integer_product(QuantisedBlock a, QuantisedBlock b, bool upper, bool add, float* c,
                            Index stride) {
  const auto least = [](Index x, Index y) { return x < y ? x : y; };
  const Index a_panels = (a.cols + kPanel - 1) / kPanel;
  const Index length = a.pairs * kPanel;
  for (Index band = 0; band < a_panels; band += kBandPanels) {
    for (Index q = 0; q * kPanel < b.cols; ++q) {
      const Index end = least(band + kBandPanels, upper ? q + 1 : a_panels);
      const Index columns = least(kPanel, b.cols - q * kPanel);
      const Index tiles = (columns + kTileColumns - 1) / kTileColumns;
      for (Index p = band; p < end; p += kTilePanels) {
        for (Index i = 0, first = 0; i < tiles; ++i) {
          const Index count = (columns - first) / (tiles - i);  // even shares: 5, 5, 6
          const Index j = q * kPanel + first;
          multiply_any_tile(
              {a.words + p * length, b.words + q * length + first, a.steps + p * kPanel,
               b.steps + j, a.pairs, c + j * stride + p * kPanel, stride, add},
              (least(end * kPanel, a.cols) - p * kPanel + Words::width - 1) / Words::width, count);
          first += count;
        }
      }
    }
  }
}

}  // namespace
}  // namespace svcca
