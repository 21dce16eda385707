#include <pybind11/pybind11.h>

namespace svcca::bindings {

void bind_runtime(pybind11::module_& m);
void bind_subspaces(pybind11::module_& m);
void bind_pairs(pybind11::module_& m);
void bind_moments(pybind11::module_& m);
void bind_compat(pybind11::module_& m);

}  // namespace svcca::bindings

PYBIND11_MODULE(_core, m) {
  m.doc() = "The C++ core of svcca. Private: see _core.pyi.";
  svcca::bindings::bind_runtime(m);
  svcca::bindings::bind_subspaces(m);
  svcca::bindings::bind_pairs(m);
  svcca::bindings::bind_moments(m);
  svcca::bindings::bind_compat(m);
}
