#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/likelihoods/family.hpp"
#include "table/dataset.hpp"
#include "table/encoding.hpp"

namespace krig::detail {

void check_table_targets(const Cells& table, const Dataset& data, Likelihood::Kind kind) {
  const LikelihoodFamily& family = family_of(kind);
  for (Index i = 0; i < data.y.rows(); ++i) {
    for (Index k = 0; k < data.y.cols(); ++k) {
      if (std::isnan(data.y(i, k)) || family.is_valid_target(data.y(i, k))) continue;
      throw table.problem(
          data.rows[i], data.target_places[k],
          fmt::format("does not suit the {} likelihood: {}", family.name(), family.valid_targets()));
    }
  }
}

StackedOutputs stacked_rows(const Dataset& data) {
  return data.y.cols() > 1 ? stack_outputs(data.x, data.y) : StackedOutputs{data.x, data.y.col(0)};
}

Columns with_index_column(Columns columns) {
  std::string name = "output";
  const auto is_taken = [&name](const Column& input) { return input.name == name; };
  while (std::ranges::any_of(columns.inputs, is_taken)) name += "_index";
  columns.inputs.push_back(
      {name, columns.targets.empty() ? "" : std::string(category_encoding), columns.targets});
  return columns;
}

}  // namespace krig::detail
