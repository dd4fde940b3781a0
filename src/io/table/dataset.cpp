#include "io/table/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_map>

#include "io/table/column_names.hpp"
#include "io/table/column_reader.hpp"
#include "io/table/encoding.hpp"
#include "io/table/text.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

using Places = std::vector<std::size_t>;

bool contains(const Places& places, std::size_t j) { return std::ranges::find(places, j) != places.end(); }

bool is_blank_column(const Table& table, std::size_t j) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (!is_missing(table.cell(row, j), false)) return false;
  }
  return true;
}

// The column in which a row lacks what it needs, if any. One target of several is enough.
std::optional<std::size_t> gap_in(const Table& table, std::size_t row, const Dataset& data,
                                  std::optional<std::size_t> noise) {
  for (std::size_t k = 0; k < data.input_places.size(); ++k) {
    const std::size_t j = data.input_places[k];
    if (is_missing(table.cell(row, j), !is_category(data.columns.inputs[k]))) return j;
  }
  const auto lacks = [&](std::size_t j) { return is_missing(table.cell(row, j)); };
  if (!data.target_places.empty() && std::ranges::all_of(data.target_places, lacks))
    return data.target_places.front();
  return noise && lacks(*noise) ? noise : std::nullopt;
}

void choose_rows(const Table& table, Dataset& data, std::optional<std::size_t> noise, bool drop_missing) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const auto gap = gap_in(table, row, data, noise);
    if (!gap) {
      data.rows.push_back(row);
    } else if (row == 0 && table.rows() > 1 && data.target_places.size() < 2 &&
               is_blank_column(table, *gap)) {
      throw FileError(fmt::format("{}: column {} has no values; all are missing", table.source(),
                                  quote(table.names()[*gap])));
    } else if (!drop_missing) {
      const std::string_view cell = table.cell(row, *gap);
      throw FileError(fmt::format("{}: the value is missing ({}); fill it in, or use --drop-missing",
                                  table.place(row, *gap), cell.empty() ? "empty" : quote(cell)));
    }
  }
  if (const std::size_t dropped = table.rows() - data.rows.size()) {
    if (data.rows.empty()) throw FileError(table.source() + " has no rows without missing values");
    data.warnings.push_back(fmt::format("{}: dropped {} row{} with missing values, of {}", table.source(),
                                        dropped, dropped == 1 ? "" : "s", table.rows()));
  }
}

// Reads the columns that `data` has places for, by the encodings that it has. Those in `new_dates` get one.
void read_values(const Table& table, Dataset& data, std::optional<std::size_t> noise, bool may_add_levels,
                 const std::set<std::size_t>& new_dates = {}) {
  ColumnReader reader(table, data.rows);
  const auto n = static_cast<Index>(data.rows.size());
  const auto as_vector = [n](const std::vector<double>& values) {
    return Vector(Vector::Map(values.data(), n));
  };
  data.x.resize(n, std::ssize(data.input_places));
  for (Index k = 0; k < data.x.cols(); ++k) {
    const std::size_t j = data.input_places[k];
    Column& column = data.columns.inputs[k];
    data.x.col(k) = as_vector(is_category(column) ? reader.categories(j, column, may_add_levels)
                              : is_date(column) || new_dates.contains(j) ? reader.dates(j, column)
                                                                         : reader.numbers(j));
  }
  data.y.resize(n, std::ssize(data.target_places));
  for (Index k = 0; k < data.y.cols(); ++k) data.y.col(k) = as_vector(reader.numbers(data.target_places[k]));
  if (!noise) return;
  data.noise = as_vector(reader.numbers(*noise));
  for (Index i = 0; i < n; ++i) {
    if (data.noise[i] < 0)
      throw FileError(table.place(data.rows[i], *noise) + ": a noise variance cannot be negative");
  }
}

void warn_of_near_twins(const Column& column, std::vector<std::string>& warnings) {
  std::unordered_map<std::string, std::string> seen;
  for (const std::string& level : column.levels) {
    const auto [twin, is_new] = seen.emplace(loose_key(level), level);
    if (is_new) continue;
    warnings.push_back(fmt::format("column {}: {} and {} are taken as different categories",
                                   quote(column.name), quote(twin->second), quote(level)));
    return;
  }
}

void choose_columns(const Table& table, const ColumnNames& names, const Selection& selection, Dataset& data,
                    std::optional<std::size_t> noise) {
  data.input_places = names.choose(selection.inputs);
  data.target_places = names.choose(selection.targets);
  std::set<std::size_t> taken;
  for (const Places& places : {data.input_places, data.target_places, noise ? Places{*noise} : Places{}}) {
    for (const std::size_t j : places) {
      if (!taken.insert(j).second)
        throw FileError("column " + quote(table.names()[j]) + " is given more than one role");
    }
  }
  Places rest;
  for (std::size_t j = 0; j < table.columns(); ++j) {
    if (taken.contains(j) || (table.names()[j] == name_by_place(j) && is_blank_column(table, j))) continue;
    if (j > 0 || !table.has_index() || kind_of_column(table, j) == CellKind::date) {
      rest.push_back(j);
    } else if (selection.inputs.empty()) {
      data.warnings.push_back(table.source() +
                              ": left out the first column, which has no name, as a row index");
    }
  }
  if (data.target_places.empty()) {
    // With the last column among the inputs, only a single column left over is plainly the target.
    if (rest.size() > 1 && contains(data.input_places, table.columns() - 1)) {
      throw FileError(table.source() + ": the last column is an input, so name the target with --target");
    }
    if (!rest.empty()) data.target_places.push_back(rest.back());
    if (!rest.empty()) rest.pop_back();
  }
  if (selection.inputs.empty()) data.input_places = rest;
  if (data.input_places.empty() || data.target_places.empty()) {
    throw FileError(fmt::format("{} needs at least one input column and a target column; it has {}",
                                table.source(), quote(table.names())));
  }
}

// The names by which to find a model's columns: the table's own, or the model's in order.
std::vector<std::string> names_to_match(const Table& table, const Columns& columns, bool model_has_names,
                                        std::vector<std::string>& warnings) {
  const ColumnNames own(table.names(), table.source());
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
  throw FileError(fmt::format("{} has {} column{} and no names to match; the model has {} input{}: {}",
                              table.source(), table.columns(), table.columns() == 1 ? "" : "s", inputs.size(),
                              inputs.size() == 1 ? "" : "s", quote(inputs)));
}

// The first cell of a column that is not of numbers, with its place.
std::string first_text(const Table& table, std::size_t j) {
  std::size_t row = 0;
  while (is_missing(table.cell(row, j)) || read_number(table.cell(row, j)).is_number()) ++row;
  return table.place(row, j) + ": " + quote(table.cell(row, j));
}

void warn_of_other_zone(const Table& table, std::size_t row, std::size_t j, const Column& column,
                        std::vector<std::string>& warnings) {
  const auto date = is_date(column) ? read_date(table.cell(row, j)) : std::nullopt;
  if (!date || !has_clock_time(date->pattern) || !has_clock_time(date_pattern(column))) return;
  const bool has_zone = date->pattern.ends_with('Z');
  if (has_zone == date_pattern(column).ends_with('Z')) return;
  warnings.push_back(
      fmt::format("column {} has {} time zone, unlike the model's; times without one are taken as UTC",
                  quote(column.name), has_zone ? "a" : "no"));
}

void require_rows(const Table& table) {
  if (table.rows() == 0) throw FileError(table.source() + " has a header but no rows of data");
}

}  // namespace

Dataset training_data(const Table& table, const Selection& selection) {
  require_rows(table);
  Dataset data{.warnings = table.warnings()};
  const ColumnNames names(table.names(), table.source());
  const auto noise = selection.noise.empty() ? std::nullopt : std::optional(names.choose(selection.noise));
  choose_columns(table, names, selection, data, noise);

  if (const std::size_t j = data.target_places.back();
      selection.targets.empty() && kind_of_column(table, j) != CellKind::number) {
    throw FileError(first_text(table, j) +
                    " is not a number; the last column is the target unless --target names another");
  }

  Places categorical = names.choose(selection.categorical);
  for (const std::size_t j : categorical) {
    if (!contains(data.input_places, j))
      throw FileError("the categorical column " + quote(table.names()[j]) + " is not an input");
  }
  std::set<std::size_t> dates;
  for (const std::size_t j : data.input_places) {
    const std::string& name = table.names()[j];
    names.find(name);  // Later tables are matched by name, so it must be the only one.
    const CellKind kind = kind_of_column(table, j);
    const bool is_asked =
        contains(categorical, j) ||
        (kind == CellKind::text &&
         (!selection.inputs.empty() ||
          std::ranges::count(selection.categorical_dims, std::ssize(data.columns.inputs)) > 0));
    if (kind == CellKind::text && !is_asked) {
      throw FileError(first_text(table, j) +
                      " is text, not a number; pick the input columns with --inputs, or read this one as "
                      "categories with --categorical");
    }
    if (kind == CellKind::date && !is_asked) dates.insert(j);
    data.columns.inputs.push_back({name, is_asked ? std::string(category_encoding) : ""});
  }
  for (const std::size_t j : data.target_places)
    data.columns.targets.push_back(table.names()[names.require(table.names()[j])]);
  if (noise) data.columns.noise = table.names()[*noise];
  data.columns.header = table.names();

  choose_rows(table, data, noise, selection.drop_missing);
  read_values(table, data, noise, true, dates);
  for (const Column& column : data.columns.inputs) warn_of_near_twins(column, data.warnings);
  return data;
}

Columns with_default_names(Columns columns, Index inputs, Index targets) {
  columns.inputs.resize(inputs);
  columns.targets.resize(targets);
  for (Index k = 0; k < inputs + targets; ++k) {
    std::string& name = k < inputs ? columns.inputs[k].name : columns.targets[k - inputs];
    if (name.empty()) name = name_by_place(k);
  }
  return columns;
}

Dataset matching_data(const Table& table, Columns columns, Index inputs, Index targets, Purpose purpose,
                      bool drop_missing) {
  if (purpose != Purpose::predict) require_rows(table);
  const bool has_target_names = !columns.targets.empty();
  columns = with_default_names(std::move(columns), inputs, targets);
  const bool has_names = std::ranges::any_of(columns.inputs, [&](const Column& input) {
    return !input.name.starts_with("column") || !std::ranges::all_of(input.name.substr(6), is_digit);
  });
  Dataset data{.columns = columns, .warnings = table.warnings()};
  const ColumnNames names(names_to_match(table, columns, has_names, data.warnings), table.source());

  for (const Column& input : columns.inputs) data.input_places.push_back(names.require(input.name));
  for (Index k = 0; k < targets && purpose != Purpose::predict; ++k) {
    // Targets that were never named are the last columns.
    const Index place = static_cast<Index>(table.columns()) - targets + k;
    const bool is_by_place = !has_target_names && place >= 0 && !contains(data.input_places, place);
    data.target_places.push_back(
        is_by_place && !names.find(columns.targets[k]) ? place : names.require(columns.targets[k]));
  }
  std::optional<std::size_t> noise;
  if (!columns.noise.empty() && purpose != Purpose::predict) {
    noise = purpose == Purpose::update ? names.require(columns.noise) : names.find(columns.noise);
  }
  choose_rows(table, data, noise, drop_missing);
  read_values(table, data, noise, purpose == Purpose::update);

  for (Index k = 0; k < inputs; ++k) {
    if (!data.rows.empty())
      warn_of_other_zone(table, data.rows.front(), data.input_places[k], columns.inputs[k], data.warnings);
    const std::vector<std::string>& levels = data.columns.inputs[k].levels;
    const std::vector<std::string> added(levels.begin() + std::ssize(columns.inputs[k].levels), levels.end());
    if (!added.empty())
      data.warnings.push_back("column " + quote(columns.inputs[k].name) +
                              " has new categories: " + quote(added));
  }
  return data;
}

}  // namespace krig::detail
