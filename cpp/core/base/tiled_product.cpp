#include "core/base/tiled_product.hpp"

#include <cstring>

#include "core/base/panels.hpp"
#include "core/base/parallel.hpp"

namespace svcca {
namespace {

bool in_panels() { return kernels().beats_blas; }

struct Tile {
  Index row, rows, col, cols;
  Shape shape;

  // How many of its rows column j needs.
  [[nodiscard]] Index height(Index j) const {
    return shape == Shape::kWhole ? rows : std::clamp<Index>(col + j + 1 - row, 0, rows);
  }
};

// Leaves the tile in `out` as panels, each of as many rows as the tile has padded columns.
template <class T>
void multiply_in_panels(const Packed<T>& a, const Packed<T>& b, const Tile& t, Matrix<T>& out) {
  const auto cross = real_kernels<T>().cross_rows;
  out.reshape((padded(t.cols) + 1) * kPanel, ceil_div(t.rows, kPanel));
  for (Index k = 0; k < a.depth; k += Packed<T>::kRun) {
    const Index run = std::min(Packed<T>::kRun, a.depth - k);
    // While it multiplies, each call fetches half a panel: of b's next, or else of a's next run.
    const Index next = k + run < a.depth ? k + run : k;
    Index a_halves = 0;
    for (Index j = 0; j < t.cols; j += kPanel) {
      const T* x = b.panel((t.col + j) / kPanel, k);
      const T* next_x = j + kPanel < t.cols ? x + run * kPanel : b.panel(t.col / kPanel, next);
      const Index end = ceil_div(t.height(j + kPanel - 1), kPanel);
      for (Index p = 0, count = 0, call = 0; p < end; p += count, ++call) {
        count = end - p == 4 ? 2 : std::min(kAbreast, end - p);  // a lone panel is slow
        auto term = term_of(x, count, [&](Index i) { return a.panel(t.row / kPanel + p + i, k); });
        if (call < 2) {
          term.ahead = next_x + call * run * kPanel / 2;
        } else if (a_halves * kPanel < 2 * t.rows) {
          term.ahead = a.panel(t.row / kPanel, next) + a_halves++ * run * kPanel / 2;
        }
        cross(term, run, target_of<T>(k == 0 ? Write::kSet : Write::kAdd, count, [&](Index i) {
                return out.col(p + i) + j * kPanel;
              }));
      }
    }
  }
}

template <class T, class Out>
void deliver(const T* from, Index count, bool keep, Out* to) {
  for (Index i = 0; i < count; ++i) to[i] = keep ? to[i] + from[i] : from[i];
}

}  // namespace

template <class T>
Packed<T>& Packed<T>::reshape(Index n_rows, Index n_depth) {
  rows = n_rows;
  depth = n_depth;
  entries_.reshape(in_panels() ? padded(rows) : rows, depth);
  return *this;
}

template <class T>
T* Packed<T>::panel(Index p, Index first) const {
  const Index run = first / kRun * kRun;
  return entries_.col(run) + (p * std::min(kRun, depth - run) + first - run) * kPanel;
}

template <class T>
void Packed<T>::put(Index first, ConstView<T> a, Op op) {
  const Index count = op == Op::kPlain ? a.cols : a.rows;
  if (!in_panels()) {
    const View<T> to = entries_.columns(first, count);
    return op == Op::kPlain ? copy(a, to) : transpose(a, to);
  }
  const auto turn = real_kernels<T>().turn_square;
  const auto put_square = [&](Index i, Index k) {
    T* to = panel(i / kPanel, first + k);
    const View<T> part{to, std::min(kPanel, rows - i), std::min(kPanel, count - k), kPanel};
    if (part.rows < kPanel || part.cols < kPanel) {
      std::fill_n(to, part.cols * kPanel, T{});
      op == Op::kPlain ? copy(a.columns(k, part.cols).row_range(i, part.rows), part)
                       : transpose(a.columns(i, part.rows).row_range(k, part.cols), part);
    } else if (op == Op::kPlain) {
      for (Index j = 0; j < kPanel; ++j) std::memcpy(part.col(j), &a(i, k + j), sizeof(T) * kPanel);
    } else {
      turn(&a(k, i), a.stride, to);
    }
  };
  // In the order of a's own memory.
  for (Index j = 0; j < a.cols; j += kPanel) {
    for (Index i = 0; i < a.rows; i += kPanel)
      op == Op::kPlain ? put_square(i, j) : put_square(j, i);
  }
}

template <class T>
Packed<T>& Packed<T>::assign(ConstView<T> a, Op op) {
  op == Op::kPlain ? reshape(a.rows, a.cols) : reshape(a.cols, a.rows);
  share_range(depth, std::max<Index>(kRun, Index{65536} / rows), [&](Index first, Index size, int) {
    put(first, op == Op::kPlain ? a.columns(first, size) : a.row_range(first, size), op);
  });
  return *this;
}

Index tile_side(Index rows, Index cols, Index most) {
  Index side = most;
  const Index wanted = Index{3} * idle_workers();
  while (side > 2 * kTriple && ceil_div(rows, side) * ceil_div(cols, side) < wanted)
    side -= kTriple;
  return side;
}

template <class T, class Out>
void multiply_tiled(const Packed<T>& a, const Packed<T>& b, Shape shape, bool keep, View<Out> c) {
  // Our kernels sum each entry alike in any tile. BLAS may not, so its tiles are fixed.
  constexpr Index kTallest = 32 / sizeof(T) * kTriple;
  const Index side = in_panels() ? tile_side(c.rows, c.cols, kTallest) : 8 * kTriple;
  const Index height = even_side(c.rows, side);
  const Index width = padded(ceil_div(c.cols, ceil_div(c.cols, std::min<Index>(side + 64, 256))));
  const Index down = ceil_div(c.rows, height);
  share(down * ceil_div(c.cols, width), [&](Index item, int) {
    const Index row = item % down * height;
    const Index col = item / down * width;
    const Tile t{row, std::min(height, c.rows - row), col, std::min(width, c.cols - col), shape};
    if (t.height(t.cols - 1) == 0) return;
    thread_local Matrix<T> room;
    if (in_panels()) {
      multiply_in_panels(a, b, t, room);
    } else {
      const Index rows = t.height(t.cols - 1);
      multiply_in_runs<T>(a.plain().row_range(row, rows), b.plain().row_range(col, t.cols),
                          room.reshape(rows, t.cols));
    }
    for (Index j = 0; j < t.cols; ++j) {
      Out* to = &c(row, col + j);
      const Index rows = t.height(j);
      if (!in_panels()) {
        deliver(room.col(j), rows, keep, to);
        continue;
      }
      const Index whole = rows / kPanel;
      for (Index p = 0; p < whole; ++p)
        deliver(room.col(p) + j * kPanel, kPanel, keep, to + p * kPanel);
      deliver(room.col(whole) + j * kPanel, rows % kPanel, keep, to + whole * kPanel);
    }
  });
}

template class Packed<float>;
template class Packed<double>;
template void multiply_tiled(const Packed<float>&, const Packed<float>&, Shape, bool, View<float>);
template void multiply_tiled(const Packed<float>&, const Packed<float>&, Shape, bool, View<double>);
template void multiply_tiled(const Packed<double>&, const Packed<double>&, Shape, bool,
                             View<double>);

}  // namespace svcca
