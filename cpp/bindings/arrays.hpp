// Between NumPy arrays and the core's matrices. A C-ordered (r, c) array is a c × r matrix.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <utility>
#include <vector>

#include "core/base/matrix.hpp"

namespace svcca::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
ConstView<T> view_of(const Array<T>& array) {
  if (array.ndim() != 2) throw py::value_error("expected a 2-D array");
  return {array.data(), array.shape(1), array.shape(0), std::max<Index>(array.shape(1), 1)};
}

// A Python object that keeps some memory alive for the arrays that are based on it.
template <class Memory>
py::capsule owner_of(Memory memory) {
  return {new Memory(std::move(memory)), [](void* p) { delete static_cast<Memory*>(p); }};
}

// Hands a matrix's memory to Python, as the array of its transpose.
template <class T>
py::array to_array(Matrix<T>&& matrix) {
  constexpr auto kSize = static_cast<Index>(sizeof(T));
  const View<T> view = matrix;
  return {py::dtype::of<T>(),
          {view.cols, view.rows},
          {view.stride * kSize, kSize},
          view.data,
          owner_of(std::move(matrix))};
}

template <class T>
py::array_t<T> to_array(const std::vector<T>& values) {
  return py::array_t<T>(static_cast<Index>(values.size()), values.data());
}

template <class Call>
auto without_gil(Call call) {
  const py::gil_scoped_release released;
  return call();
}

}  // namespace svcca::bindings
