#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/likelihoods/family.hpp"
#include "table/column_reader.hpp"
#include "table/dataset.hpp"
#include "table/encoding.hpp"
#include "table/rows.hpp"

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

void find_classes(const Cells& table, Dataset& data) {
  if (data.target_places.size() != 1 || kind_of_column(table, data.target_places[0]) != CellKind::text)
    return;
  const std::size_t j = data.target_places[0];
  std::set<std::string> labels;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (!table.lacks_label(row, j)) labels.insert(table.text(row, j));
  }
  const std::vector<std::string> classes(labels.begin(), labels.end());
  // A frame may have kept 0 and 1, or yes and no, as categories.
  const auto is_number = [](const std::string& label) {
    return read_number(label).is_number() || read_boolean(label);
  };
  if (std::ranges::all_of(classes, is_number)) return;
  if (classes.size() != 2) {
    throw InvalidArgument(fmt::format("{}: the bernoulli likelihood needs two classes, but column {} has {}",
                                      table.source(), quote(table.names()[j]), quote(classes)));
  }
  data.columns.classes = classes;
  data.warnings.push_back(
      fmt::format("{}: column {} holds text, so predictions are the probability of {}, against {}",
                  table.source(), quote(table.names()[j]), quote(classes[1]), quote(classes[0])));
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
