#include "core/sets/triangle.hpp"

#include <cmath>
#include <numeric>

#include "core/base/lapack.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

constexpr Index kSlabFeatures = 1024;
constexpr Index kTileRows = 1024;

// Writes the products of a panel's samples with all before them, or adds them to what is there.
template <class T>
void multiply_panel(ConstView<T> slab, Index first, Index count, bool adding, Triangle<T> out) {
  const ConstView<T> own = slab.columns(first, count);
  Matrix<T> tile;
  const auto put = [&](Index top, Index j, Index rows) {
    T* to = out.col(first + j) + top;
    if (adding) {
      std::transform(to, to + rows, tile.col(j), to, std::plus<>());
    } else {
      std::copy_n(tile.col(j), rows, to);
    }
  };
  for (Index top = 0; top < first; top += kTileRows) {
    const Index rows = std::min(kTileRows, first - top);
    multiply<T>(slab.columns(top, rows), Op::kAdjoint, own, Op::kPlain,
                tile.reshape_padded(rows, count));
    for (Index j = 0; j < count; ++j) put(top, j, rows);
  }
  multiply_by_adjoint<T>(own, Op::kAdjoint, tile.reshape_padded(count, count));
  for (Index j = 0; j < count; ++j) put(first, j, j + 1);
}

// Of the whole matrix. Each panel has sums of its own, so that threads change no bit.
template <class T>
std::vector<double> row_sums(Triangle<T> a, const Job& job) {
  const auto parts = zeros<double>(a.order, ceil_div(a.order, kPanelColumns));
  for_each_column(a, job, [&](const T* column, Index j) {
    double* part = parts.col(j / kPanelColumns);
    part[j] += real_kernels<T>().triangles.add_column(column, j, part) + column[j];
  });
  std::vector<double> sums(a.order);
  for (Index p = 0; p < parts.cols; ++p) {
    for (Index i = 0; i < a.order; ++i) sums[i] += parts(i, p);
  }
  return sums;
}

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

template <class T>
std::vector<double> inner_products(const Points& points, Triangle<T> out, const Job& job) {
  const Index d = points.features();
  const Index size = padded(ceil_div(d, ceil_div(d, kSlabFeatures)));
  std::vector<double> lengths(out.order);
  Matrix<T> slab;
  for (Index feature = 0; feature < d; feature += size) {
    slab.reshape(std::min(size, d - feature), out.order);
    for_each_panel(out.order, job, [&](Index first, Index count) {
      points.load<T>(feature, first, slab.columns(first, count));
      for (Index i = first; i < first + count; ++i) {
        lengths[i] += real_kernels<T>().dot(slab.col(i), slab.col(i), slab.rows);
      }
    });
    for_each_panel(out.order, job, [&](Index first, Index count) {
      multiply_panel<T>(slab, first, count, feature > 0, out);
    });
  }
  return lengths;
}

double inner_product_bytes(Index samples, Index features) {
  constexpr Index kBlasBuffers = 1U << 18U;
  constexpr Index kVectors = 24;
  const Index slab = std::min(features, kSlabFeatures + kPanel);
  const Index tile = std::min(samples, kTileRows + kPanel) * kPanelColumns;
  return 8 * (static_cast<double>(samples) *
                  static_cast<double>(slab + kVectors + samples / kPanelColumns) +
              static_cast<double>(kVectors * features + tile + kBlasBuffers));
}

template <class T>
Norms to_unit_vector(Triangle<T> a, Centring centring, const Job& job) {
  const RealKernels<T>& use = real_kernels<T>();
  const bool unbiased = centring == Centring::kUnbiased;
  const auto n = static_cast<double>(a.order);
  for (Index j = 0; unbiased && j < a.order; ++j) a.col(j)[j] = 0;

  // Entry (i, j) loses shares[i] + shares[j].
  const std::vector<double> none(a.order);
  std::vector<double> shares = centring == Centring::kNone ? none : row_sums(a, job);
  const double half_mean = sum_of(shares) / (2 * (unbiased ? n - 1 : n));
  for (double& share : shares) share = (share - half_mean) / (unbiased ? n - 2 : n);

  std::vector<double> squares(a.order);
  std::vector<double> diagonal(a.order);
  for_each_column(a, job, [&](T* column, Index j) {
    use.triangles.shift_column(column, unbiased ? j : j + 1, shares.data(), shares[j], 1);
    diagonal[j] = column[j];
    squares[j] = 2 * use.dot(column, column, j) + diagonal[j] * diagonal[j];
  });
  // What is taken away is orthogonal to what is left.
  const double taken =
      2 * (unbiased ? n - 2 : n) * kernels().f64.dot(shares.data(), shares.data(), a.order) +
      2 * sum_of(shares) * sum_of(shares);
  const Norms norms{sum_of(squares) + taken, sum_of(squares), sum_of(diagonal)};
  const double gain = norms.after > 0 ? 1 / std::sqrt(norms.after) : 0;
  for_each_column(a, job, [&](T* column, Index j) {
    use.triangles.shift_column(column, j, none.data(), 0, std::sqrt(2.0) * gain);
    column[j] = static_cast<T>(column[j] * gain);
  });
  return norms;
}

template std::vector<double> inner_products(const Points&, Triangle<float>, const Job&);
template std::vector<double> inner_products(const Points&, Triangle<double>, const Job&);
template Norms to_unit_vector(Triangle<float>, Centring, const Job&);
template Norms to_unit_vector(Triangle<double>, Centring, const Job&);

}  // namespace svcca
