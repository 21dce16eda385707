#include "core/base/decompose.hpp"

#include "core/base/tiled_product.hpp"

namespace svcca {
namespace {

using lapack::Int;
using lapack::kIsComplex;
using lapack::Routine;
using lapack::with_work;

constexpr Index kBlockRoom = 128;  // more than any blocked routine asks for, a row or column

// LAPACK's own driver, which scales the matrix if it must.
template <class T>
Eigenpairs<T> eigen_by_driver(ConstView<T> a) {
  static const Routine<T> driver(kIsComplex<T> ? "heevd" : "syev");
  const Index order = a.rows;
  if (kIsComplex<T>) lapack::require_fits(2 * order * order + kBlockRoom * order);
  Eigenpairs<T> out{std::vector<double>(order), clone(a)};
  Matrix<T> work;
  with_work(work, [&](T* space, Int size) {
    if constexpr (kIsComplex<T>) {
      const Matrix<double> reals(1 + 5 * order + 2 * order * order, 1);
      const Matrix<Int> integers(3 + 5 * order, 1);
      driver.checked('V', 'U', order, out.vectors.data, order, out.values.data(), space, size,
                     reals.data, reals.rows, integers.data, integers.rows);
    } else {
      driver.checked('V', 'U', order, out.vectors.data, order, out.values.data(), space, size);
    }
  });
  std::reverse(out.values.begin(), out.values.end());
  for (Index j = 0; j < order / 2; ++j) {
    std::swap_ranges(out.vectors.col(j), out.vectors.col(j + 1), out.vectors.col(order - 1 - j));
  }
  return out;
}

bool has_moderate_scale(ConstView<double> upper) {
  double peak = 0;
  for (Index j = 0; j < upper.cols; ++j) {
    for (Index i = 0; i <= j; ++i) peak = std::max(peak, std::abs(upper(i, j)));
  }
  return peak > 1e-90 && peak < 1e90;
}

}  // namespace

template <class T>
Eigenpairs<T> hermitian_eigen(ConstView<T> a) {
  if constexpr (!kIsComplex<T>) {
    if (SymmetricEigen eigen; has_moderate_scale(a) && eigen.compute(a)) {
      Eigenpairs<T> out{eigen.values(), Matrix<T>(a.rows, a.rows)};
      eigen.leading_vectors(out.vectors);
      return out;
    }
  }
  return eigen_by_driver(a);
}

template Eigenpairs<double> hermitian_eigen(ConstView<double>);
template Eigenpairs<Complex> hermitian_eigen(ConstView<Complex>);

Index gesdd_room(Index rows, Index cols) {
  const Index count = std::min(rows, cols);
  // The real routine asks for up to 4 count². The complex one indexes one of these.
  return std::max(5 * count * count, 2 * count * (rows + cols)) + kBlockRoom * (rows + cols);
}

template <class T>
void BasicSvd<T>::run(ConstView<T> a, char job) {
  static const Routine<T> gesdd("gesdd");
  static const Routine<T> gesvd("gesvd");
  const Index count = std::min(a.rows, a.cols);
  if (job != 'N')
    lapack::require_fits(2 * count * count + kBlockRoom * (a.rows + a.cols));  // gesvd
  values.resize(count);
  u.reshape(a.rows, job == 'A' ? a.rows : job == 'S' ? count : 0);
  vt.reshape(job == 'A' ? a.cols : count, job == 'N' ? 0 : a.cols);
  integers_.reshape(8 * count, 1);

  // The complex routines take one more argument: real work space.
  const auto solve = [&](auto... reals) {
    int status = 1;
    if (job == 'N' || lapack::fits(gesdd_room(a.rows, a.cols))) {
      copy(a, copy_.reshape(a.rows, a.cols));
      with_work(work_, [&](T* work, Int size) {
        status = gesdd.info(job, a.rows, a.cols, copy_.data, copy_.stride, values.data(), u.data,
                            u.stride, vt.data, vt.stride, work, size, reals..., integers_.data);
      });
    }
    if (status == 0) return;
    copy(a, copy_.reshape(a.rows, a.cols));
    with_work(work_, [&](T* work, Int size) {
      gesvd.checked(job, job, a.rows, a.cols, copy_.data, copy_.stride, values.data(), u.data,
                    u.stride, vt.data, vt.stride, work, size, reals...);
    });
  };
  if constexpr (kIsComplex<T>) {
    solve(reals_.reshape(count, 7 + (job == 'N' ? 0 : 3 * count + 2 * std::max(a.rows, a.cols)))
              .data);
  } else {
    solve();
  }
}

template class BasicSvd<double>;
template class BasicSvd<Complex>;

std::vector<double> singular_values(ConstView<double> a, double tolerance) {
  const Index order = std::min(a.rows, a.cols);
  auto gram = zeros<double>(order, order);
  Packed<double> packed;
  packed.assign(a, a.rows == order ? Op::kPlain : Op::kAdjoint);
  multiply_tiled<double, double>(packed, packed, Shape::kUpper, false, gram);
  // From the Gram matrix, σ errs by about ε σ₁² / σ.
  const double smallest = DBL_EPSILON / tolerance;
  if (SymmetricEigen eigen; has_moderate_scale(gram) && eigen.compute(gram, false) &&
                            eigen.values().back() > smallest * smallest * eigen.values().front()) {
    std::vector<double> values = eigen.values();
    for (double& value : values) value = std::sqrt(value);
    return values;
  }
  Svd svd;
  svd.compute(a, false);
  return svd.values;
}

template <class T>
void absorb_rows(View<T> r, View<T> rows, Index triangular) {
  static const Routine<T> tpqrt("tpqrt");
  const Index panel = std::min<Index>(32, r.cols);
  const Matrix<T> reflectors(panel, r.cols);
  const Matrix<T> work(panel, r.cols);
  tpqrt.checked(rows.rows, r.cols, triangular, panel, r.data, r.stride, rows.data, rows.stride,
                reflectors.data, reflectors.stride, work.data);
}

template void absorb_rows(View<double>, View<double>, Index);
template void absorb_rows(View<Complex>, View<Complex>, Index);

template <class T>
void rotate_by_qr(View<T> a, View<T> b) {
  static const Routine<T> geqrf("geqrf");
  static const Routine<T> ormqr(kIsComplex<T> ? "unmqr" : "ormqr");
  const Matrix<T> tau(std::min(a.rows, a.cols), 1);
  lapack::require_fits(kBlockRoom * std::max(a.cols, b.cols));
  Matrix<T> work;
  with_work(work, [&](T* space, Int size) {
    geqrf.checked(a.rows, a.cols, a.data, a.stride, tau.data, space, size);
  });
  with_work(work, [&](T* space, Int size) {
    ormqr.checked('L', kIsComplex<T> ? 'C' : 'T', b.rows, b.cols, tau.rows, a.data, a.stride,
                  tau.data, b.data, b.stride, space, size);
  });
}

template void rotate_by_qr(View<double>, View<double>);
template void rotate_by_qr(View<Complex>, View<Complex>);

std::vector<double> leading_signs(ConstView<double> a) {
  std::vector<double> signs;
  for (Index j = 0; j < a.cols; ++j) {
    const auto [least, most] = std::minmax_element(a.col(j), a.col(j) + a.rows);
    signs.push_back(*most >= -*least ? 1 : -1);
  }
  return signs;
}

}  // namespace svcca
