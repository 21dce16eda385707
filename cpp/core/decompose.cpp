#include "core/decompose.hpp"

#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

using lapack::Int;
using lapack::Routine;

// Calls run(work, size) twice: to ask LAPACK how much work space it wants, then with that much.
template <class Run>
void with_work(Matrix<double>& work, Run run) {
  double wanted = 0;
  run(&wanted, Int{-1});
  work.reshape(static_cast<Index>(wanted) + 1, 1);
  run(work.data, work.rows);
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

bool SymmetricEigen::compute(ConstView<double> a) {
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
  const int status = stedc.info('I', order, values.data(), off.data(), vectors_.data, order,
                                work_.data, work_.rows, integers_.data, integers_.rows);
  std::reverse(values.begin(), values.end());
  return status == 0;
}

void SymmetricEigen::leading_vectors(View<double> out) {
  static const Routine<double> ormtr("ormtr");
  const Index order = vectors_.rows;
  for (Index j = 0; j < out.cols; ++j) std::copy_n(vectors_.col(order - 1 - j), order, out.col(j));
  // ormtr's own estimate omits ormql's triangular factor, and so makes it use small blocks.
  constexpr Index kBlock = 64;
  work_.reshape((out.cols + kBlock + 1) * kBlock, 1);
  ormtr.checked('L', 'U', 'N', order, out.cols, reflectors_.data, order, tau_.data, out.data,
                out.stride, work_.data, work_.rows);
}

void Svd::compute(ConstView<double> a, bool with_vectors) {
  static const Routine<double> gesdd("gesdd");
  static const Routine<double> gesvd("gesvd");
  const Index count = std::min(a.rows, a.cols);
  const char job = with_vectors ? 'S' : 'N';
  values.resize(count);
  u.reshape(a.rows, with_vectors ? count : 0);
  vt.reshape(count, with_vectors ? a.cols : 0);
  integers_.reshape(8 * count, 1);

  int status = 0;
  copy(a, copy_.reshape(a.rows, a.cols));
  with_work(work_, [&](double* work, Int size) {
    status = gesdd.info(job, a.rows, a.cols, copy_.data, copy_.stride, values.data(), u.data,
                        u.stride, vt.data, vt.stride, work, size, integers_.data);
  });
  if (status == 0) return;
  copy(a, copy_);
  with_work(work_, [&](double* work, Int size) {
    gesvd.checked(job, job, a.rows, a.cols, copy_.data, copy_.stride, values.data(), u.data,
                  u.stride, vt.data, vt.stride, work, size);
  });
}

std::vector<double> leading_signs(ConstView<double> a) {
  std::vector<double> signs;
  for (Index j = 0; j < a.cols; ++j) {
    const auto [least, most] = std::minmax_element(a.col(j), a.col(j) + a.rows);
    signs.push_back(*most >= -*least ? 1 : -1);
  }
  return signs;
}

}  // namespace svcca
