#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "table/column_names.hpp"
#include "table/encoding.hpp"
#include "table/missing_codes.hpp"
#include "table/rows.hpp"

namespace krig::detail {
namespace {

std::vector<std::string> all_model_names(const Columns& columns) {
  std::vector<std::string> names = columns.header;
  for (const Column& input : columns.inputs) names.push_back(input.name);
  names.insert(names.end(), columns.targets.begin(), columns.targets.end());
  if (!columns.noise.empty()) names.push_back(columns.noise);
  return names;
}

bool has_own_name(const Column& input) {
  constexpr std::string_view by_place = "column";
  return !input.name.starts_with(by_place) ||
         !std::ranges::all_of(input.name.substr(by_place.size()), is_digit);
}

// The names by which to find a model's columns: the table's own, or the model's in order.
std::vector<std::string> names_to_match(const Cells& table, const Columns& columns,
                                        std::vector<std::string>& warnings) {
  const ColumnNames own(table.names(), table.source());
  const bool model_has_names = std::ranges::any_of(columns.inputs, has_own_name);
  const auto is_named = [&](const Column& input) { return own.find(input.name).has_value(); };
  if (table.has_header() &&
      (std::ranges::any_of(columns.inputs, is_named) || (model_has_names && !table.header_is_comment()))) {
    return table.names();
  }
  std::vector<std::string> inputs;
  for (const Column& input : columns.inputs) inputs.push_back(input.name);
  std::vector<std::string> all = inputs;
  all.insert(all.end(), columns.targets.begin(), columns.targets.end());
  std::vector<std::string> all_and_noise = all;
  if (!columns.noise.empty()) all_and_noise.push_back(columns.noise);
  for (std::vector<std::string> names : {columns.header, inputs, all, all_and_noise}) {
    if (names.size() != table.columns() - table.has_index()) continue;
    if (table.has_header() && inputs.size() > 1) {
      warnings.push_back(table.source() +
                         ": the columns are taken in order, as their names are not the model's");
    }
    if (table.has_index()) names.insert(names.begin(), "");
    return names;
  }
  throw InvalidArgument(fmt::format("{} has {} column{} and no names to match; the model has {} input{}: {}",
                                    table.source(), table.columns(), table.columns() == 1 ? "" : "s",
                                    inputs.size(), inputs.size() == 1 ? "" : "s", quote(inputs)));
}

void refuse_shared_columns(const Cells& table, const Dataset& data) {
  std::vector<std::size_t> places = data.input_places;
  places.insert(places.end(), data.target_places.begin(), data.target_places.end());
  if (data.noise_place) places.push_back(*data.noise_place);
  std::set<std::size_t> taken;
  for (const std::size_t j : places) {
    if (!taken.insert(j).second) {
      throw InvalidArgument(
          fmt::format("{}: column {} is given more than one role", table.source(), quote(table.names()[j])));
    }
  }
}

bool reads_targets(TableUse use) { return use == TableUse::score || use == TableUse::update; }

}  // namespace

Columns with_default_names(Columns columns, Index inputs, Index targets) {
  columns.inputs.resize(inputs);
  columns.targets.resize(targets);
  for (Index k = 0; k < inputs + targets; ++k) {
    std::string& name = k < inputs ? columns.inputs[k].name : columns.targets[k - inputs];
    if (name.empty()) name = name_by_place(k);
  }
  return columns;
}

Dataset find_columns(const Cells& table, const Columns& columns, Index inputs, Index targets, TableUse use) {
  Dataset data{.columns = with_default_names(columns, inputs, targets), .warnings = table.warnings()};
  const ColumnNames names(names_to_match(table, data.columns, data.warnings), table.source(),
                          all_model_names(columns));

  for (const Column& input : data.columns.inputs) data.input_places.push_back(names.require(input.name));
  for (Index k = 0; k < targets && reads_targets(use); ++k) {
    const std::string& name = data.columns.targets[k];
    // Targets that were never named are the last columns.
    const Index place = static_cast<Index>(table.columns()) - targets + k;
    const bool is_by_place = columns.targets.empty() && place >= 0 &&
                             std::ranges::count(data.input_places, static_cast<std::size_t>(place)) == 0;
    data.target_places.push_back(is_by_place && !names.find(name) ? place : names.require(name));
  }
  if (!columns.noise.empty() && reads_targets(use)) {
    data.noise_place = use == TableUse::update ? names.require(columns.noise) : names.find(columns.noise);
  }
  refuse_shared_columns(table, data);
  return data;
}

Dataset matching_data(const Cells& table, const Columns& columns, Index inputs, Index targets, TableUse use,
                      bool drop_missing, const Posterior* model) {
  if (reads_targets(use)) require_rows(table);
  Dataset data = find_columns(table, columns, inputs, targets, use);
  const WithMissingCodes cells(table, columns.missing);
  choose_rows(cells, data, drop_missing);
  const bool adds_rows = use == TableUse::new_inputs || use == TableUse::update;
  read_values(cells, data, adds_rows ? NewLevels::add : NewLevels::refuse, model);
  return data;
}

Matrix matching_targets(const Cells& table, const Columns& columns) {
  const ColumnNames targets(columns.targets, "the list of targets", table.names());
  const Matrix given = plain_numbers(table);
  Matrix y = Matrix::Constant(given.rows(), std::ssize(columns.targets), std::nan(""));
  for (Index j = 0; j < given.cols(); ++j)
    y.col(static_cast<Index>(targets.require(table.names()[j]))) = given.col(j);
  return y;
}

}  // namespace krig::detail
