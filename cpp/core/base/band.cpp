#include "core/base/band.hpp"

#include <array>
#include <cmath>
#include <cstring>

#include "core/base/panels.hpp"
#include "core/base/parallel.hpp"

namespace svcca {
namespace {

constexpr Index kPart = 18;  // squares along each side of the block that one task sweeps

template <class T>
void turn(const T* square, T* out) {
  real_kernels<T>().turn_square(square, kPanel, out);
}

}  // namespace

template <class T>
void Band<T>::load(ConstView<T> a) {
  order_ = a.rows;
  reflections.reshape(order_);
  const Index count = reflections.count();
  share(ceil_div(count, kPart), [&](Index part, int) {
    for (Index block = part * kPart; block < std::min(count, (part + 1) * kPart); ++block) {
      const Index first = block * kPanel;
      const Index size = std::min(kPanel, order_ - first);
      for (Index strip = 0; strip <= block; ++strip) {
        T* out = reflections.at(block, strip);
        if (size < kPanel) std::fill_n(out, kSquare, T{});
        for (Index i = 0; i < size; ++i, out += kPanel) {
          if (strip < block) std::memcpy(out, &a(strip * kPanel, first + i), sizeof(T) * kPanel);
          for (Index j = 0; j < size && strip == block; ++j) {
            out[j] = a(first + std::min(i, j), first + std::max(i, j));
          }
        }
      }
    }
  });
}

// Applies the update that is pending at a step to `squares` squares of some strips, from a block
// row down.
template <class T>
void Band<T>::update(Index step, Index strip, Index strips, Index block, Index squares) {
  if (step == 0) return;
  const std::array terms{
      term_of(reflections.at(block, step - 1), strips,
              [&](Index p) { return w_turned_.col(strip + p); }),
      term_of(w_.col(block), strips, [&](Index p) { return u_turned_.col(strip + p); })};
  real_kernels<T>().times_squares(terms.data(), 2, squares * kPanel,
                                  target_of<T>(Write::kSubtract, strips, [&](Index p) {
                                    return reflections.at(block, strip + p);
                                  }));
}

// Brings one strip up to date, moves its part of the band out, and leaves its reflection there.
template <class T>
void Band<T>::take_strip(Index strip) {
  const auto& k = real_kernels<T>();
  const Index below = reflections.count() - strip - 1;
  T* square = reflections.at(strip, strip);
  update(strip, strip, 1, strip, below + 1);
  Square<T> r{}, t{};
  if (below > 0) k.panel_qr(square + kSquare, below * kPanel, r.data(), t.data());
  for (Index i = 0; i < kPanel; ++i) {
    std::copy_n(square + i * kPanel, i + 1, &rows(kPanel - i, strip * kPanel + i));
    std::copy_n(&r[i * kPanel + i], kPanel - i, rows.col((strip + 1) * kPanel + i));
  }
  turn(t.data(), square);
}

template <class T>
void Band<T>::sweep_block(Index step, Index row_part, Index column_part) {
  constexpr Index kInCache = 24 / sizeof(T);  // squares of a strip that stay there for three passes
  const auto& k = real_kernels<T>();
  const Index first_row = step + 1 + row_part * kPart;
  const Index first_column = step + 1 + column_part * kPart;
  const Index end = std::min(first_row + kPart, reflections.count());
  const Index parts = ceil_div(reflections.count() - step - 1, kPart);
  T* to_rows = shares_.col(row_part * parts + column_part);
  std::fill_n(to_rows, (end - first_row) * kSquare, T{});
  std::array<Square<T>, kAbreast> mirrored;  // (Aᵀ U)ᵀ, of the strips in hand

  const auto take = [&](Index j, Index strips, Index i, Index squares, T* into) {
    update(step, j, strips, i, squares);
    std::array<Term<T>, kAbreast> terms{};
    for (Index p = 0; p < strips; ++p)
      terms[p] = {reflections.at(i, j + p), {reflections.at(j + p, step)}};
    k.times_squares(terms.data(), strips, squares * kPanel,
                    {Write::kAdd, 1, {to_rows + (i - first_row) * kSquare}});
    const Index under = i == j ? 1 : 0;  // a diagonal square is its own mirror image
    if (squares == under) return;
    k.cross_rows(term_of(reflections.at(i + under, step), strips,
                         [&](Index p) { return reflections.at(i + under, j + p); }),
                 (squares - under) * kPanel,
                 target_of<T>(Write::kAdd, strips, [&](Index p) { return into + p * kSquare; }));
  };
  for (Index j = first_column; j < std::min(first_column + kPart, end); j += kAbreast) {
    const Index strips = std::min(kAbreast, end - j);
    const Index whole = std::max(first_row, j + strips);  // where all these strips have begun
    mirrored = {};
    for (Index p = 0; p < strips && j >= first_row; ++p) {
      take(j + p, 1, j + p, strips - p, mirrored[p].data());
    }
    for (Index i = whole; i < end; i += kInCache) {
      take(j, strips, i, std::min(kInCache, end - i), mirrored[0].data());
    }
    for (Index p = 0; p < strips; ++p) {
      T* out = shares_.col(column_part * parts + row_part) + (j + p - first_column) * kSquare;
      if (row_part != column_part) {
        turn(mirrored[p].data(), out);
      } else {
        Square<T> turned;
        turn(mirrored[p].data(), turned.data());
        for (Index i = 0; i < kSquare; ++i) out[i] += turned[i];
      }
    }
  }
}

// Applies the pending update to the rest of A, and forms A U.
template <class T>
void Band<T>::sweep(Index strip) {
  const Index rest = reflections.count() - strip - 1;
  const Index parts = ceil_div(rest, kPart);
  // The full blocks come first, and the short last row of them fills in at the end.
  share(parts * (parts + 1) / 2, [&](Index item, int) {
    Index row = 0;
    while (item > row) item -= ++row;
    sweep_block(strip, row, item);
  });
  for (Index part = 0; part < parts; ++part) {
    const Index size = std::min(kPart, rest - part * kPart) * kSquare;
    T* sum = product_.col(strip + 1 + part * kPart);
    std::copy_n(shares_.col(part * parts), size, sum);
    for (Index other = 1; other < parts; ++other) {
      const T* term = shares_.col(part * parts + other);
      for (Index i = 0; i < size; ++i) sum[i] += term[i];
    }
  }
}

template <class T>
void Band<T>::finish_step(Index strip) {
  const Index size = (reflections.count() - strip - 1) * kPanel;
  const T* u = reflections.at(strip + 1, strip);
  T* w = w_.col(strip + 1);
  Square<T> t{}, ux{}, half{};
  turn(reflections.at(strip, strip), t.data());
  times_square(product_.col(strip + 1), t.data(), size, Write::kSet, w);
  cross_rows(u, w, size, Write::kSet, ux.data());
  cross_rows(t.data(), ux.data(), kPanel, Write::kSet, half.data());
  for (T& entry : half) entry /= 2;
  times_square(u, half.data(), size, Write::kSubtract, w);
  for (Index j = strip + 1; j < reflections.count(); ++j) {
    turn(w_.col(j), w_turned_.col(j));
    turn(reflections.at(j, strip), u_turned_.col(j));
  }
}

template <class T>
void Band<T>::reduce(ConstView<T> a) {
  load(a);
  const Index count = reflections.count();
  fill(rows.reshape(kBandRow, (count + 1) * kPanel), 0.0);
  for (Matrix<T>* m : {&w_, &w_turned_, &u_turned_, &product_}) m->reshape(kSquare, count);
  shares_.reshape(kPart * kSquare, ceil_div(count, kPart) * ceil_div(count, kPart));
  for (Index strip = 0; strip < count; ++strip) {
    take_strip(strip);
    if (strip + 1 == count) break;
    sweep(strip);
    finish_step(strip);
  }
}

template <class T>
double Band<T>::trace() const {
  double sum = 0;
  for (Index i = 0; i < order_; ++i) sum += rows(kPanel, i);
  return sum;
}

template <class T>
double Band<T>::norm_bound() const {
  double bound = 0;
  for (Index i = 0; i < order_; ++i) {
    double sum = std::abs(rows(kPanel, i));
    for (Index j = 0; j < kPanel; ++j)
      sum += std::abs(rows(j, i)) + std::abs(rows(j, i + kPanel - j));
    bound = std::max(bound, sum);
  }
  return bound;
}

template <class T>
void apply_reflections(const Strips<T>& reflections, T* z, Index panels) {
  constexpr Index kRun = 512 / sizeof(T);
  const auto& k = real_kernels<T>();
  const Index count = reflections.count();
  std::array<Square<T>, kAbreast> inner{}, scaled{};
  const auto inners = [&](Index p) { return inner[p].data(); };
  const auto scaleds = [&](Index p) { return scaled[p].data(); };
  for (Index strip = count - 2; strip >= 0; --strip) {
    const T* u = reflections.at(strip + 1, strip);
    const Index size = (count - strip - 1) * kPanel;
    const auto parts = [&](Index p) { return z + (p * count + strip + 1) * kSquare; };
    // Short runs keep their rows in cache from one tile to the next, and their rounding small.
    for (Index i = 0; i < size; i += kRun) {
      k.cross_rows(term_of(u + i * kPanel, panels, [&](Index p) { return parts(p) + i * kPanel; }),
                   std::min(kRun, size - i),
                   target_of<T>(i == 0 ? Write::kSet : Write::kAdd, panels, inners));
    }
    k.cross_rows(term_of(reflections.at(strip, strip), panels, inners), kPanel,
                 target_of<T>(Write::kSet, panels, scaleds));
    const Term<T> term = term_of(u, panels, scaleds);
    k.times_squares(&term, 1, size, target_of<T>(Write::kSubtract, panels, parts));
  }
}

template class Band<float>;
template class Band<double>;
template void apply_reflections(const Strips<float>&, float*, Index);
template void apply_reflections(const Strips<double>&, double*, Index);

}  // namespace svcca
