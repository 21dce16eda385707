// Measures, operands and the pair loop.
#include "bindings/arrays.hpp"
#include "core/measures/all_pairs.hpp"
#include "core/measures/permutation.hpp"

namespace svcca::bindings {
namespace {

using pybind11::literals::operator""_a;
using Bytes = py::array_t<std::uint8_t, py::array::c_style>;

Operand operand_of(const Bytes& bytes) {
  return open_operand(reinterpret_cast<const std::byte*>(bytes.data()), bytes.size());
}

Recipe make_recipe(const std::string& measure, double variance, Index rank, bool fast,
                   bool few_samples, const std::map<std::string, double>& given, bool unquantised) {
  const Measure& found = find_measure(measure);
  Recipe recipe{&found, {}, fast, few_samples, {}, unquantised};
  if (found.truncates) recipe.truncation = {variance, rank};
  for (const Parameter& parameter : found.parameters) {
    const auto value = given.find(parameter.name);
    recipe.parameters.push_back(value == given.end() ? parameter.usual : value->second);
  }
  return recipe;
}

py::list prepare(const std::vector<Input>& inputs, const std::vector<std::string>& names,
                 const Recipe& recipe, Job& job) {
  py::list out;
  for (auto& bytes : without_gil([&] { return prepare_sets(inputs, names, recipe, job); })) {
    const Index size = bytes.size();
    const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
    out.append(Bytes(size, data, owner_of(std::move(bytes))));
  }
  return out;
}

py::tuple score(const std::vector<Bytes>& prepared, const Array<std::int64_t>& pairs,
                const Recipe& recipe, Job& job) {
  std::vector<Operand> operands;
  operands.reserve(prepared.size());
  for (const Bytes& bytes : prepared) operands.push_back(operand_of(bytes));
  const auto indices = view_of(pairs);
  if (indices.rows != 2) throw py::value_error("pairs must have two columns");
  Matrix<double> scores(2, indices.cols);
  const auto clock =
      without_gil([&] { return score_pairs(operands, indices, recipe, scores, job); });

  py::dict seconds;
  for (std::size_t i = 0; i < kStageNames.size(); ++i) seconds[kStageNames[i]] = clock.seconds[i];
  return py::make_tuple(to_array(std::move(scores)), seconds);
}

py::array permuted(const Bytes& a, const Bytes& b, const Recipe& recipe,
                   const std::vector<Array<std::int64_t>>& classes,
                   const std::vector<std::uint64_t>& seeds, Job& job) {
  const Operand x = operand_of(a);
  const Operand y = operand_of(b);
  if (recipe.fast || x.samples != y.samples) throw py::value_error("expected two exact operands");
  std::vector<ConstView<std::int64_t>> views(classes.size());
  std::transform(classes.begin(), classes.end(), views.begin(), view_of<std::int64_t>);
  return to_array(without_gil([&] { return permuted_scores(x, y, recipe, views, seeds, job); }));
}

py::dict usual_parameters(const Measure& measure) {
  py::dict out;
  for (const auto& [name, usual, whole] : measure.parameters) {
    out[name] = whole ? py::cast(static_cast<Index>(usual)) : py::cast(usual);
  }
  return out;
}

const char* chance_of(const Measure& measure) {
  constexpr std::array kNames{"unknown", "subspaces", "kernels", "root of kernels"};
  return kNames.at(static_cast<std::size_t>(measure.chance));
}

// The values that Recipe::few_samples may have, the better first.
std::vector<bool> forms(const Measure& measure, Index samples, const std::vector<Index>& widths) {
  if (measure.has_few_samples == nullptr || widths.empty()) return {false};
  const bool few = measure.has_few_samples(samples, widths);
  return {few, !few};
}

void bind_measures(py::module_& m) {
  py::class_<Measure>(m, "Measure")
      .def_readonly("name", &Measure::name)
      .def_readonly("truncates", &Measure::truncates)
      .def_readonly("quantises", &Measure::quantises)
      .def_readonly("whitens", &Measure::whitens)
      .def_readonly("takes_basis", &Measure::takes_basis)
      .def_readonly("fewest_samples", &Measure::fewest_samples)
      .def_readonly("revision", &Measure::revision)
      .def_property_readonly("parameters", usual_parameters)
      .def_property_readonly("chance", chance_of)
      .def("forms", forms);
  m.def("find_measure", find_measure, py::return_value_policy::reference);
  m.def("measures", [] {
    std::vector<std::string> names;
    for (const Measure& measure : measures()) names.emplace_back(measure.name);
    return names;
  });
}

}  // namespace

void bind_pairs(py::module_& m) {
  bind_measures(m);
  py::class_<Recipe>(m, "Recipe")
      .def(py::init(&make_recipe), "measure"_a, "variance"_a, "rank"_a, "fast"_a, "few_samples"_a,
           "parameters"_a = py::dict(), "unquantised"_a = false);
  py::class_<OperandHeader>(m, "OperandHeader")
      .def_readonly("rank", &OperandHeader::rank)
      .def_readonly("effective_rank", &OperandHeader::effective_rank)
      .def_readonly("log_norm", &OperandHeader::log_norm)
      .def_property_readonly("storage", [](const OperandHeader& header) {
        return std::array{"float64", "float32", "int16"}[static_cast<int>(header.storage)];
      });
  py::class_<Footprint>(m, "Footprint")
      .def_readonly("operand", &Footprint::operand)
      .def_readonly("preparing", &Footprint::preparing)
      .def_readonly("pairing", &Footprint::pairing)
      .def_readonly("set_cost", &Footprint::set_cost)
      .def_readonly("pair_cost", &Footprint::pair_cost);
  m.attr("OPERAND_VERSION") = kOperandVersion;
  m.attr("EXACT_TOLERANCE") = kExactTolerance;
  m.attr("FAST_TOLERANCE") = kFastTolerance;
  m.def("footprint", [](Index samples, Index features, const Recipe& recipe) {
    return recipe.measure->footprint(samples, features, recipe);
  });
  m.def("describe", [](const Bytes& bytes) -> OperandHeader { return operand_of(bytes); });
  m.def("prepare_sets", prepare);
  m.def("score_pairs", score);
  m.def("permuted_scores", permuted);
}

}  // namespace svcca::bindings
