#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "model/likelihoods/family.hpp"
#include "table/categories.hpp"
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

void check_positive_targets(const Cells& table, const Dataset& data) {
  for (Index i = 0; i < data.y.rows(); ++i) {
    for (Index k = 0; k < data.y.cols(); ++k) {
      if (data.y(i, k) <= 0)
        throw table.problem(data.rows[i], data.target_places[k], "must be above 0 to be transformed");
    }
  }
}

void check_table_exposure(const Cells& table, const Dataset& data, const Mean& mean) {
  const std::optional<int> k = mean.exposure();
  if (Index row = 0; k && data.x.rows() > 0 && data.x.col(*k).minCoeff(&row) <= 0)
    throw table.problem(data.rows[row], data.input_places[*k], "is an exposure, and so must be above 0");
}

bool has_few_levels(const Cells& table, std::size_t j) {
  constexpr std::size_t most_default_levels = 50;
  constexpr std::size_t least_rows_per_default_level = 2;
  std::set<std::string> levels;
  std::size_t labels = 0;
  for (std::size_t row = 0; row < table.rows() && levels.size() <= most_default_levels; ++row) {
    if (table.lacks_label(row, j)) continue;
    levels.insert(table.text(row, j));
    ++labels;
  }
  return levels.size() <= std::min(most_default_levels, labels / least_rows_per_default_level);
}

ClassRule class_rule_for(std::optional<Likelihood::Kind> kind) {
  if (!kind) return ClassRule::few_of_text;
  if (kind == Likelihood::Kind::bernoulli) return ClassRule::two_of_text;
  return kind == Likelihood::Kind::softmax || kind == Likelihood::Kind::robust_max ? ClassRule::always
                                                                                   : ClassRule::never;
}

void find_classes(const Cells& table, Dataset& data, ClassRule rule) {
  if (rule == ClassRule::always && data.target_places.size() > 1)
    throw InvalidArgument("classes need a single target");
  if (rule == ClassRule::never || data.target_places.size() != 1) return;
  const std::size_t j = data.target_places[0];
  if (rule != ClassRule::always && kind_of_column(table, j) != CellKind::text) return;
  if (rule == ClassRule::few_of_text && !has_few_levels(table, j)) return;
  std::vector<std::size_t> labelled;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (!table.lacks_label(row, j)) labelled.push_back(row);
  }
  std::vector<std::string> classes = levels_of(table, labelled, j, data.warnings);
  if (!numbers_of_levels(classes)) std::ranges::sort(classes);
  // A frame may have kept 0 and 1, or yes and no, as categories.
  const auto is_number = [](const std::string& label) {
    return read_number(label).is_number() || read_boolean(label);
  };
  if (rule != ClassRule::always && std::ranges::all_of(classes, is_number)) return;
  const std::string name = quote(table.names()[j]);
  if (rule == ClassRule::two_of_text ? classes.size() != 2
                                     : classes.size() < 2 || std::ssize(classes) > kMostClasses) {
    throw InvalidArgument(fmt::format("{}: {}, but column {} has {}", table.source(),
                                      rule == ClassRule::two_of_text
                                          ? "the bernoulli likelihood needs two classes"
                                          : "a classifier needs from 2 to 1,000 classes",
                                      name, quote(classes)));
  }
  if (rule == ClassRule::two_of_text) {
    data.warnings.push_back(
        fmt::format("{}: column {} holds text, so predictions are the probability of {}, against {}",
                    table.source(), name, quote(classes[1]), quote(classes[0])));
  } else if (rule == ClassRule::few_of_text) {
    data.warnings.push_back(fmt::format("{}: the target {} holds text, which is taken as {} classes",
                                        table.source(), name, classes.size()));
  }
  data.columns.classes = std::move(classes);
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
