#include "table/points.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "table/categories.hpp"
#include "table/column_names.hpp"
#include "table/encoding.hpp"
#include "table/table_kernel.hpp"

namespace krig::detail {
namespace {

// Widens or narrows two codes to those of the labels between theirs, by value or alphabetically.
void span_levels(const Column& column, double& lower, double& upper) {
  const auto numbers = numbers_of_levels(column.levels);
  const auto precedes = [&](std::size_t a, std::size_t b) {
    return numbers ? (*numbers)[a] < (*numbers)[b] : column.levels[a] < column.levels[b];
  };
  const auto first = static_cast<std::size_t>(lower);
  const auto last = static_cast<std::size_t>(upper);
  if (first == last) return;
  std::vector<std::size_t> between;
  for (std::size_t level = 0; level < column.levels.size(); ++level) {
    if (!precedes(level, first) && !precedes(last, level)) between.push_back(level);
  }
  if (between.empty() || between.back() - between.front() + 1 != between.size()) {
    throw InvalidArgument(fmt::format(
        "box: the categories of {} from {} to {} are no range of the model's, which are {}",
        quote(column.name), quote(column.levels[first]), quote(column.levels[last]), quote(column.levels)));
  }
  lower = static_cast<double>(between.front());
  upper = static_cast<double>(between.back());
}

bool have_same_codes(const Column& a, const Column& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a.levels, b.levels);
  return is_category(a) == is_category(b) && (in_a == a.levels.end() || in_b == b.levels.end());
}

}  // namespace

std::vector<std::string> code_warnings(const MatrixRef& x, const Columns& columns, const std::string& name) {
  std::vector<std::string> warnings;
  for (Index k = 0; k < x.cols() && x.cols() == std::ssize(columns.inputs); ++k) {
    const Column& column = columns.inputs[k];
    if (!is_category(column)) continue;
    const std::vector<double> numbers = numbers_of_levels(column.levels).value_or(std::vector<double>());
    const std::set<double> labels(numbers.begin(), numbers.end());
    for (Index row = 0; row < x.rows(); ++row) {
      const double code = x(row, k);
      const bool is_code =
          code >= 0 && code < static_cast<double>(column.levels.size()) && code == std::floor(code);
      const bool is_another_label =
          is_code && labels.contains(code) && numbers[static_cast<std::size_t>(code)] != code;
      if (!std::isfinite(code) || (is_code && !is_another_label)) continue;
      warnings.push_back(fmt::format(
          "{} is an array, so its column {} holds codes from 0 for the categories {}, and {} means {}; pass "
          "a table to give labels",
          name, k, quote(column.levels), code, is_code ? quote(value_text(code, column)) : "none of them"));
      break;
    }
  }
  return warnings;
}

std::vector<std::string> label_warnings(const MatrixRef& x, const Kernel& kernel) {
  std::vector<std::string> warnings;
  for (Index k = 0; k < x.cols(); ++k) {
    if (!(x.col(k).array().abs() >= least_inexact_whole_number).any() ||
        !label_inputs(kernel, x.cols(), 1)[k])
      continue;
    warnings.push_back(fmt::format(
        "column {} of x has labels past 2^53, which an array of floats may merge; pass a table", k));
  }
  return warnings;
}

Dataset box_ends(const Cells& ends, const Columns& columns) {
  const Index inputs = std::ssize(columns.inputs);
  const std::vector<std::size_t> places =
      find_columns(ends, columns, inputs, 0, TableUse::predict).input_places;
  Columns as_given = columns;
  for (Index k = 0; k < inputs; ++k) {
    Column& column = as_given.inputs[k];
    const bool has_numbers_as_labels = is_category(column) && numbers_of_levels(column.levels);
    if (ends.type(places[k]) == CellType::number && !has_numbers_as_labels) column = {column.name};
  }
  Dataset data = matching_data(ends, as_given, inputs, 0, TableUse::predict, /*drop_missing=*/false);
  if (data.x.rows() != 2) throw InvalidArgument("box must have one lower and one upper end for each input");
  for (Index k = 0; k < inputs; ++k) {
    if (is_category(as_given.inputs[k])) span_levels(as_given.inputs[k], data.x(0, k), data.x(1, k));
  }
  return data;
}

void check_same_inputs(const Columns& first, const Columns& second, const std::string& name) {
  std::vector<std::string> names(first.inputs.size());
  std::ranges::transform(first.inputs, names.begin(), &Column::name);
  const ColumnNames known(names, "the model");
  for (std::size_t k = 0; k < second.inputs.size(); ++k) {
    const Column& column = second.inputs[k];
    const auto place = known.find(column.name);
    if (!place || (*place == k && have_same_codes(first.inputs[k], column))) continue;
    throw InvalidArgument(fmt::format(
        "{} has {} {}; give both models their columns and categories in one order", name, quote(column.name),
        *place == k ? "with other codes for its categories" : "at another place"));
  }
}

}  // namespace krig::detail
