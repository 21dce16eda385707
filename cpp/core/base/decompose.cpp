#include "core/base/decompose.hpp"

#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

using lapack::Int;
using lapack::kIsComplex;
using lapack::Routine;

// Calls run(work, size) twice: to ask LAPACK how much work space it wants, then with that much.
template <class T, class Run>
void with_work(Matrix<T>& work, Run run) {
  T wanted = 0;
  run(&wanted, Int{-1});
  work.reshape(static_cast<Index>(std::real(wanted)) + 1, 1);
  run(work.data, work.rows);
}

// LAPACK's own driver, which scales the matrix if it must.
template <class T>
Eigenpairs<T> eigen_by_driver(ConstView<T> a) {
  static const Routine<T> driver(kIsComplex<T> ? "heevd" : "syev");
  const Index order = a.rows;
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
void Tridiagonal<T>::reduce(View<T> a, T* tau) {
  const Index size = padded(a.rows);
  work_.reshape(size, size / 2 + kPanel);
  diagonal.resize(a.rows);
  off_diagonal.assign(a.rows, 0);
  real_kernels<T>().tridiagonalise(a.data, a.rows, a.stride, work_.data, diagonal.data(),
                                   off_diagonal.data(), tau);
}

template class Tridiagonal<float>;
template class Tridiagonal<double>;

bool SymmetricEigen::compute(ConstView<double> a, bool with_vectors) {
  static const Routine<double> sytrd("sytrd");
  static const Routine<double> stedc("stedc");
  // Beyond the last-level cache, LAPACK's blocked updates move less memory than our single pass.
  constexpr Index kLargestInCache = 1280;

  const Index order = a.rows;
  copy(a, reflectors_.reshape(order, order));
  tau_.reshape(order, 1);
  auto& values = reduced_.diagonal;
  auto& off = reduced_.off_diagonal;
  if (order <= kLargestInCache) {
    reduced_.reduce(reflectors_, tau_.data);
  } else {
    values.resize(order);
    off.resize(order);
    with_work(work_, [&](double* work, Int size) {
      sytrd.checked('U', order, reflectors_.data, order, values.data(), off.data(), tau_.data, work,
                    size);
    });
  }

  vectors_.reshape(order, order);
  work_.reshape(1 + 4 * order + order * order, 1);
  integers_.reshape(3 + 5 * order, 1);
  const int status =
      stedc.info(with_vectors ? 'I' : 'N', order, values.data(), off.data(), vectors_.data, order,
                 work_.data, work_.rows, integers_.data, integers_.rows);
  std::reverse(values.begin(), values.end());
  return status == 0;
}

// What LAPACK's ormtr does, but by two plain products a block of reflectors, I − V S Vᵀ. Its own
// triangular products and row copies take nearly as long again.
template <class T>
void SymmetricEigen::leading_vectors(View<T> out, Index skipped) const {
  static const Routine<double> larft("larft");
  static const Routine<double> trmm("trmm");
  constexpr Index kBlock = 96;
  const Index order = vectors_.rows;
  for (Index j = 0; j < out.cols; ++j)
    copy(vectors_.columns(order - 1 - skipped - j, 1), out.columns(j, 1));

  const Index most = std::min(kBlock, order);
  Matrix<double> v(order, most), s(most, most);
  Matrix<T> narrow(order, most), inner(most, out.cols);
  for (Index first = 0; first < order - 1; first += kBlock) {
    const Index count = std::min(kBlock, order - 1 - first);
    const Index rows = first + count;
    fill(v.reshape(rows, count), 0.0);
    for (Index j = 0; j < count; ++j) {
      *std::copy_n(reflectors_.col(first + j + 1), first + j, v.col(j)) = 1;
    }
    larft('B', 'C', rows, count, v.data, v.stride, tau_.data + first, s.data, s.stride);
    const View<T> top = out.row_range(0, rows);
    copy(v, narrow.reshape(rows, count));
    multiply<T>(narrow, Op::kAdjoint, top, Op::kPlain, inner.reshape(count, out.cols));
    trmm('R', 'L', 'N', 'N', rows, count, -1.0, s.data, s.stride, v.data, v.stride);
    copy(v, narrow);
    multiply<T>(narrow, Op::kPlain, inner, Op::kPlain, top, 1);
  }
}

template void SymmetricEigen::leading_vectors(View<float>, Index) const;
template void SymmetricEigen::leading_vectors(View<double>, Index) const;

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

template <class T>
void BasicSvd<T>::run(ConstView<T> a, char job) {
  static const Routine<T> gesdd("gesdd");
  static const Routine<T> gesvd("gesvd");
  const Index count = std::min(a.rows, a.cols);
  values.resize(count);
  u.reshape(a.rows, job == 'A' ? a.rows : job == 'S' ? count : 0);
  vt.reshape(job == 'A' ? a.cols : count, job == 'N' ? 0 : a.cols);
  integers_.reshape(8 * count, 1);

  // The complex routines take one more argument: real work space.
  const auto solve = [&](auto... reals) {
    int status = 0;
    copy(a, copy_.reshape(a.rows, a.cols));
    with_work(work_, [&](T* work, Int size) {
      status = gesdd.info(job, a.rows, a.cols, copy_.data, copy_.stride, values.data(), u.data,
                          u.stride, vt.data, vt.stride, work, size, reals..., integers_.data);
    });
    if (status == 0) return;
    copy(a, copy_);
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
  multiply_by_adjoint<double>(a, a.rows == order ? Op::kPlain : Op::kAdjoint, gram);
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
