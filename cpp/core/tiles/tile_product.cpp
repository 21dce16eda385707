#include "core/tiles/tile_product.hpp"

#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

// The terms that are laid out at a time: a multiple of every block of integers.
constexpr Index kSlab = 512;

// Some vectors over some terms: op(values) is vectors × terms.
template <class T>
struct Factor {
  ConstView<T> values;
  Op op;

  [[nodiscard]] Index depth() const { return op == Op::kPlain ? values.cols : values.rows; }
  [[nodiscard]] ConstView<T> terms(Index first, Index count) const {
    return op == Op::kPlain ? values.columns(first, count) : values.row_range(first, count);
  }
};

template <class T>
void clear_padding(View<T> tile) {
  fill(tile.row_range(tile.rows, tile.stride - tile.rows), T{});
}

template <class T>
void multiply_by_blas(Factor<T> a, Factor<T> b, Shape shape, bool keep, View<T> out) {
  const Index run = std::is_same_v<T, float> ? Packed<T>::kRun : a.depth();
  const Op b_op = b.op == Op::kPlain ? Op::kAdjoint : Op::kPlain;
  for (Index first = 0; first < a.depth(); first += run) {
    const Index count = std::min(run, a.depth() - first);
    const T kept = keep || first > 0 ? 1 : 0;
    if (shape == Shape::kUpper) {
      multiply_by_adjoint<T>(a.terms(first, count), a.op, out, kept);
    } else {
      multiply<T>(a.terms(first, count), a.op, b.terms(first, count), b_op, out, kept);
    }
  }
}

template <class T>
void multiply_slab(Factor<T> a, Factor<T> b, Shape shape, bool keep, View<T> out) {
  constexpr Index kFewestPacked = 48;  // or laying them out costs more than our kernels gain
  if (!kernels().beats_blas || std::min(out.rows, out.cols) < kFewestPacked) {
    return multiply_by_blas(a, b, shape, keep, out);
  }
  thread_local Packed<T> left, right;
  left.assign(a.values, a.op);
  const Packed<T>& other = shape == Shape::kUpper ? left : right.assign(b.values, b.op);
  multiply_tiled<T, T>(left, other, shape, keep, out);
}

// left(terms) and right(terms) give the two factors. A long float32 sum is carried on in float64.
template <class T, class Left, class Right>
void multiply_floats(const Left& left, const Right& right, Range depth, Shape shape, View<T> out,
                     const Job& job) {
  constexpr Index kLongestSum = 4 * kSlab;
  const bool long_sum = std::is_same_v<T, float> && depth.count > kLongestSum;
  thread_local Matrix<double> total;
  if (long_sum) fill(total.reshape(out.rows, out.cols), 0.0);
  if (long_sum && shape == Shape::kUpper) fill(out, T{});
  clear_padding(out);
  for (Index done = 0; done < depth.count; done += kSlab) {
    job.throw_if_cancelled();
    const Range terms{depth.first + done, std::min(kSlab, depth.count - done)};
    const bool keep = long_sum ? done % kLongestSum > 0 : done > 0;
    multiply_slab<T>(left(terms), right(terms), shape, keep, out);
    const Index end = done + terms.count;
    if (long_sum && (end % kLongestSum == 0 || end == depth.count)) add(out, total);
  }
  if (long_sum) copy(total, out);
}

template <class T>
auto factors_of_samples(ConstView<T> samples) {
  return [samples](Range terms) {
    return Factor<T>{samples.row_range(terms.first, terms.count), Op::kAdjoint};
  };
}

// Some columns of an operand, over some of its rows. Integers are turned back into floats, for a
// partner that has none, or on a processor that cannot multiply them.
template <class T>
Factor<T> columns_as_floats(const Operand& p, Range columns, Range terms, Matrix<T>& room) {
  if (p.storage != Storage::kInt16) {
    const auto values = p.dense<T>().row_range(columns.first, columns.count);
    return {values.columns(terms.first, terms.count), Op::kPlain};
  }
  room.reshape(columns.count, terms.count);
  for (Index i = 0; i < terms.count; ++i) {
    const QuantisedBlock block = p.quantised((terms.first + i) / p.block_rows());
    const Index row = (terms.first + i) % p.block_rows();
    for (Index j = 0; j < columns.count; ++j) {
      room(j, i) = static_cast<T>(quantised_entry(block, row, columns.first + j));
    }
  }
  return {room, Op::kPlain};
}

bool multiplies_as_integers(const Operand& a, const Operand& b) {
  return a.storage == Storage::kInt16 && b.storage == Storage::kInt16 &&
         a.block_rows() == b.block_rows() && kernels().integer_product != nullptr;
}

// Some columns of each block of an operand, from block `first` on.
auto blocks_of(const Operand& p, Range columns, Index first) {
  return [&p, columns, first](Index block) {
    return some_columns(p.quantised(first + block), columns.first, columns.count);
  };
}

}  // namespace

double tile_product_bytes(Index vectors, Index depth) {
  const Index side = padded(std::min(vectors, kTileSide));
  return 8 * static_cast<double>(side * (3 * std::min(depth, kSlab) + 3 * side + 2 * kPanel));
}

template <class T>
void multiply_samples(ConstView<T> x, Range rows, Range cols, View<T> out, const Job& job) {
  const Shape shape = rows.first == cols.first ? Shape::kUpper : Shape::kWhole;
  multiply_floats(factors_of_samples(x.columns(rows.first, rows.count)),
                  factors_of_samples(x.columns(cols.first, cols.count)), {0, x.rows}, shape, out,
                  job);
}

void multiply_samples(ConstView<float> a, ConstView<float> b, View<float> out, const Job& job) {
  multiply_floats(factors_of_samples(a), factors_of_samples(b), {0, a.rows}, Shape::kWhole, out,
                  job);
}

template <class T>
void multiply_samples(const Operand& x, const Operand& next, Range rows, Range cols, View<T> out,
                      const Job& job) {
  if constexpr (std::is_same_v<T, float>) {
    if (multiplies_as_integers(x, x)) {
      const Operand& fetched = next.storage == Storage::kInt16 ? next : x;
      const Shape shape = rows.first == cols.first ? Shape::kUpper : Shape::kWhole;
      job.throw_if_cancelled();
      clear_padding(out);
      return multiply_quantised_tile(blocks_of(x, rows, 0), blocks_of(x, cols, 0), x.blocks(),
                                     shape, out, blocks_of(fetched, rows, 0)(0).words);
    }
  }
  if (x.storage == Storage::kInt16) {
    return multiply_features(x, rows, x, cols, {0, x.samples}, out, job);
  }
  require_storage_for<T>(x);
  multiply_samples<T>(x.dense<T>(), rows, cols, out, job);
}

template <class T>
void multiply_features(const Operand& a, Range rows, const Operand& b, Range cols, Range samples,
                       View<T> out, const Job& job) {
  require_storage_for<T>(a);
  require_storage_for<T>(b);
  const Shape shape = &a == &b && rows.first == cols.first ? Shape::kUpper : Shape::kWhole;
  if constexpr (std::is_same_v<T, float>) {
    if (multiplies_as_integers(a, b)) {
      const Index first = samples.first / a.block_rows();
      clear_padding(out);
      return multiply_quantised_tile(blocks_of(a, rows, first), blocks_of(b, cols, first),
                                     ceil_div(samples.count, a.block_rows()), shape, out);
    }
  }
  thread_local Matrix<T> a_room, b_room;
  multiply_floats([&](Range terms) { return columns_as_floats(a, rows, terms, a_room); },
                  [&](Range terms) { return columns_as_floats(b, cols, terms, b_room); }, samples,
                  shape, out, job);
}

template void multiply_samples(ConstView<float>, Range, Range, View<float>, const Job&);
template void multiply_samples(ConstView<double>, Range, Range, View<double>, const Job&);
template void multiply_samples(const Operand&, const Operand&, Range, Range, View<float>,
                               const Job&);
template void multiply_samples(const Operand&, const Operand&, Range, Range, View<double>,
                               const Job&);
template void multiply_features(const Operand&, Range, const Operand&, Range, Range, View<float>,
                                const Job&);
template void multiply_features(const Operand&, Range, const Operand&, Range, Range, View<double>,
                                const Job&);

}  // namespace svcca
