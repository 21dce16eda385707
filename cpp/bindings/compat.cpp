// The steps behind the google/svcca modules, once for real and once for complex numbers.
//
// Here an (r, c) array is an r × c matrix, so arrays cross in Fortran order.
#include <pybind11/complex.h>

#include "bindings/arrays.hpp"
#include "core/base/tolerances.hpp"
#include "core/compat/full_svd.hpp"
#include "core/compat/roots.hpp"
#include "core/compat/whiten.hpp"

namespace svcca::bindings {
namespace {

// Calls solve(i, job) for each problem. One problem has all the workers; many have one each.
template <class Solve>
void for_each_problem(std::size_t count, const Job& job, Solve solve) {
  const py::gil_scoped_release released;
  const Job alone(1);
  parallel_for(static_cast<Index>(count), job,
               [&](Index i, int) { solve(i, count == 1 ? job : alone); });
}

Svd decomposed(ConstView<double> a, bool with_vectors, bool full) {
  if (with_vectors && full) return full_svd(a);
  Svd svd;
  if (with_vectors) {
    svd.compute(a, true);
  } else {
    svd.values = singular_values(a, kExactTolerance / 10);
  }
  return svd;
}

BasicSvd<Complex> decomposed(ConstView<Complex> a, bool with_vectors, bool full) {
  BasicSvd<Complex> svd;
  if (with_vectors && full) {
    svd.compute_full(a);
  } else {
    svd.compute(a, with_vectors);
  }
  return svd;
}

template <class T>
struct Steps {
  using Given = py::array_t<T, py::array::f_style | py::array::forcecast>;
  using Maps = NeuronMaps<T>;

  static ConstView<T> view(const Given& array) {
    if (array.ndim() != 2 || array.size() == 0) {
      throw py::value_error("expected a 2-D array with entries");
    }
    return {array.data(), array.shape(0), array.shape(1), array.shape(0)};
  }

  static py::object give(Matrix<T>&& matrix) {
    if (matrix.rows == 0 || matrix.cols == 0) return py::none();
    return to_array(std::move(matrix)).attr("T");
  }

  static py::tuple give(Whitened<T>&& whitened) {
    const auto side = [](typename Whitened<T>::Side& s) {
      return py::make_tuple(to_array(s.means), to_array(s.kept), give(std::move(s.root)));
    };
    return py::make_tuple(side(whitened.x), side(whitened.y), give(std::move(whitened.cross)));
  }

  static py::list whiten_pairs(const std::vector<std::pair<Input, Input>>& pairs, double epsilon,
                               bool with_roots, const Job& job) {
    const Roots roots = with_roots ? Roots::kNow : Roots::kNever;
    std::vector<Whitened<T>> results(pairs.size());
    for_each_problem(pairs.size(), job, [&](Index i, const Job& share) {
      results[i] = whiten<T>(pairs[i].first, pairs[i].second, epsilon, roots, share);
    });
    py::list out;
    for (Whitened<T>& result : results) out.append(give(std::move(result)));
    return out;
  }

  static py::tuple whiten_deferring_roots(const Input& x, const Input& y, double epsilon,
                                          const Job& job) {
    Whitened<T> whitened = without_gil([&] {
      return with_team(job, [&] { return whiten<T>(x, y, epsilon, Roots::kLater, job); });
    });
    auto& [xx, xy, yy] = whitened.kept_for_later;
    py::object covariances = py::none();
    if (xy.rows > 0) {
      covariances = py::make_tuple(give(std::move(xx)), give(std::move(xy)), give(std::move(yy)));
    }
    return py::make_tuple(give(std::move(whitened)), covariances);
  }

  static bool svd_is_shared(Index rows, Index cols) {
    return !lapack::kIsComplex<T> && full_svd_is_shared(rows, cols);
  }

  static py::tuple whiten_covariances(const Given& xx, const Given& xy, const Given& yy,
                                      double rounding, const Job& job) {
    const auto a = view(xx);
    const auto c = view(xy);
    const auto b = view(yy);
    return give(without_gil(
        [&] { return with_team(job, [&] { return whiten<T>(a, c, b, rounding, job); }); }));
  }

  static py::list svds(const std::vector<Given>& matrices, bool with_vectors, bool full,
                       const Job& job) {
    std::vector<ConstView<T>> views(matrices.size());
    std::transform(matrices.begin(), matrices.end(), views.begin(), view);
    struct Parts {
      Matrix<T> u, vt;
      std::vector<double> values;
    };
    std::vector<Parts> results(views.size());
    for_each_problem(views.size(), job, [&](Index i, const Job&) {
      BasicSvd<T> svd = decomposed(views[i], with_vectors, full);
      results[i] = {std::move(svd.u), std::move(svd.vt), std::move(svd.values)};
    });
    py::list out;
    for (Parts& s : results) {
      out.append(py::make_tuple(give(std::move(s.u)), to_array(s.values), give(std::move(s.vt))));
    }
    return out;
  }

  static py::list directions(const std::vector<Input>& inputs, const std::vector<Given>& weights,
                             const Job& job) {
    if (inputs.size() != weights.size()) throw py::value_error("expected weights for each input");
    std::vector<ConstView<T>> views(weights.size());
    std::transform(weights.begin(), weights.end(), views.begin(), view);
    std::vector<Matrix<T>> results(inputs.size());
    for_each_problem(inputs.size(), job, [&](Index i, const Job& share) {
      results[i] = Maps::directions(Neurons<T>(inputs[i], share), views[i], share);
    });
    py::list out;
    for (Matrix<T>& result : results) out.append(to_array(std::move(result)));
    return out;
  }

  static py::tuple cross_covariance(const Input& x, const Input& y, const Job& job) {
    auto out = without_gil([&] { return Maps::cross_covariance({x, y, job}, job); });
    return py::make_tuple(give(std::move(out.matrix)), out.exponent);
  }

  static py::tuple compress(const Input& x, const Job& job) {
    auto out = without_gil([&] { return Maps::compress({x, job}, job); });
    return py::make_tuple(give(std::move(out.matrix)), out.exponent);
  }

  static py::array projection_weights(const Input& x, const Indices& kept, const Given& rotation,
                                      const Job& job) {
    const auto turn = view(rotation);
    return to_array(
        without_gil([&] { return Maps::projection_weights({x, job}, kept, turn, job); }));
  }

  static py::object square_root(const Given& matrix, double rounding) {
    const auto a = view(matrix);
    if (a.rows != a.cols) throw py::value_error("expected a square matrix");
    return give(without_gil([&] { return hermitian_root(a, false, rounding); }));
  }

  static void bind(py::module_ m) {
    m.def("whiten_pairs", whiten_pairs);
    m.def("whiten_deferring_roots", whiten_deferring_roots);
    m.def("svd_is_shared", svd_is_shared);
    m.def("whiten_covariances", whiten_covariances);
    m.def("svds", svds);
    m.def("directions", directions);
    m.def("cross_covariance", cross_covariance);
    m.def("compress", compress);
    m.def("projection_weights", projection_weights);
    m.def("square_root", square_root);
  }
};

}  // namespace

void bind_compat(py::module_& m) {
  Steps<double>::bind(m.def_submodule("real_steps"));
  Steps<Complex>::bind(m.def_submodule("complex_steps"));
}

}  // namespace svcca::bindings
