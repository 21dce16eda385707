// Large products in tiles, which idle workers share. The bits do not depend on who does.
//
// On x86 our own kernels do the work, from factors that are laid out in panels once for all the
// tiles. Elsewhere each tile goes to BLAS, which knows the processor better.
#pragma once

#include "core/base/lapack.hpp"

namespace svcca {

// One factor of a product, rows × depth, laid out for it. It keeps its memory when reshaped.
template <class T>
class Packed {
 public:
  static constexpr Index kRun = 512 / sizeof(T);  // of depth: three panels fit the nearest cache

  Packed& reshape(Index n_rows, Index n_depth);

  // Sets the columns from `first` on, a multiple of 16, to op(a). Threads may set different ones.
  void put(Index first, ConstView<T> a, Op op);

  Packed& assign(ConstView<T> a, Op op);

  // Rows 16 p … 16 p + 15 of the columns from `first` to the end of their run, one after another.
  [[nodiscard]] T* panel(Index p, Index first) const;
  [[nodiscard]] ConstView<T> plain() const { return entries_; }

  Index rows = 0;
  Index depth = 0;

 private:
  Matrix<T> entries_;
};

// With kUpper, the entries under the diagonal are unspecified or left alone.
enum class Shape : std::uint8_t { kWhole, kUpper };

// c = a bᵀ, or with `keep` c += a bᵀ. The product is summed in T.
template <class T, class Out>
void multiply_tiled(const Packed<T>& a, const Packed<T>& b, Shape shape, bool keep, View<Out> c);

// multiply_tiled for factors that are plain matrices, and serve one product. They are laid out only
// for our own kernels: BLAS reads them where they are. It keeps its memory from call to call.
template <class T>
class PlainProduct {
 public:
  // c = a bᵀ, or with `keep` c += a bᵀ.
  void multiply(ConstView<T> a, ConstView<T> b, bool keep, View<T> c);

  // The upper triangle of c = a aᵀ.
  void gram(ConstView<T> a, View<T> c);

 private:
  Packed<T> a_, b_;
};

// c = a bᵀ by BLAS, on this thread. Floats are summed in the same runs as our kernels sum them,
// since callers count on that for their rounding.
template <class T>
void multiply_in_runs(Given<ConstView<T>> a, Given<ConstView<T>> b, View<T> c) {
  const Index run = std::is_same_v<T, float> ? Packed<T>::kRun : a.cols;
  for (Index first = 0; first < a.cols; first += run) {
    const Index count = std::min(run, a.cols - first);
    multiply<T>(a.columns(first, count), Op::kPlain, b.columns(first, count), Op::kAdjoint, c,
                first > 0 ? 1 : 0);
  }
}

// The side, a multiple of 48 up to `most`, of tiles that give every idle worker a few.
Index tile_side(Index rows, Index cols, Index most);

// The multiple of 48 that cuts `count` most evenly into as many tiles as `side` would.
inline Index even_side(Index count, Index side) {
  return ceil_div(ceil_div(count, ceil_div(count, side)), kTriple) * kTriple;
}

}  // namespace svcca
