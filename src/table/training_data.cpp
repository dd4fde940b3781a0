#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "table/column_names.hpp"
#include "table/column_reader.hpp"
#include "table/encoding.hpp"
#include "table/missing_codes.hpp"
#include "table/rows.hpp"
#include "table/table_kernel.hpp"

namespace krig::detail {
namespace {

using Places = std::vector<std::size_t>;

bool has_place(const Places& places, std::size_t j) { return std::ranges::find(places, j) != places.end(); }

// A column named as R and databases name their rows, whose cells all differ and hold no fractions.
bool identifies_rows(const Cells& table, std::size_t j) {
  const std::string key = loose_key(table.names()[j]);
  if (key != "id" && key != "rownames" && key != "row.names") return false;
  std::set<std::string> seen;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const double number = read_number(table.cell(row, j)).point.value_or(0);
    if (number != std::floor(number) || !seen.insert(table.text(row, j)).second) return false;
  }
  return true;
}

// Unless it is asked for: as a category, or by a kernel that counts the columns.
void leave_out_row_names(const Cells& table, const ColumnNames& names, const Selection& selection,
                         Dataset& data) {
  if (selection.kernel && counts_columns(*selection.kernel)) return;
  const Places categories = names.choose(selection.categorical);
  for (const std::size_t j : Places(data.input_places)) {
    if (data.input_places.size() == 1 || has_place(categories, j) || !identifies_rows(table, j)) continue;
    std::erase(data.input_places, j);
    data.warnings.push_back(
        fmt::format("{}: left out column {}, which only names the rows; to keep it, give --inputs",
                    table.source(), quote(table.names()[j])));
  }
}

void choose_roles(const Cells& table, const ColumnNames& names, const Selection& selection, Dataset& data) {
  data.input_places = names.choose(selection.inputs);
  data.target_places = names.choose(selection.targets);
  if (!selection.noise.empty()) data.noise_place = names.choose(selection.noise);
  const Places exposure = selection.exposure.empty() ? Places() : Places{names.choose(selection.exposure)};
  std::erase_if(data.input_places, [&](std::size_t j) { return has_place(exposure, j); });
  std::set<std::size_t> taken;
  for (const Places& places : {data.input_places, data.target_places, exposure,
                               data.noise_place ? Places{*data.noise_place} : Places{}}) {
    for (const std::size_t j : places) {
      if (!taken.insert(j).second)
        throw InvalidArgument("column " + quote(table.names()[j]) + " is given more than one role");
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
    if (rest.size() > 1 && has_place(data.input_places, table.columns() - 1)) {
      throw InvalidArgument(table.source() +
                            ": the last column is an input, so name the target with --target");
    }
    if (!rest.empty()) data.target_places.push_back(rest.back());
    if (!rest.empty()) rest.pop_back();
  }
  if (selection.inputs.empty()) {
    data.input_places = rest;
    leave_out_row_names(table, names, selection, data);
  }
  data.input_places.insert(data.input_places.end(), exposure.begin(), exposure.end());
  if (data.input_places.empty() || data.target_places.empty()) {
    throw InvalidArgument(fmt::format("{} needs at least one input column and a target column; it has {}",
                                      table.source(), quote(table.names())));
  }
}

// The first row that holds text, or failing that the first of all.
std::size_t first_text_row(const Cells& table, std::size_t j) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (!table.lacks_number(row, j) && !read_number(table.cell(row, j)).is_number()) return row;
  }
  return 0;
}

bool has_inexact_whole_numbers(const Cells& table, std::size_t j) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (std::abs(read_number(table.cell(row, j)).point.value_or(0)) >= least_inexact_whole_number)
      return true;
  }
  return false;
}

// What the user has said of an input, from the least to the most.
enum class InputRequest {
  none,
  wanted,      // It is an input, whatever it holds
  labels,      // The kernel only compares its values
  categories,  // It holds categories
};

Column choose_encoding(const Cells& table, std::size_t j, InputRequest request,
                       std::vector<std::string>& warnings) {
  const std::string& name = table.names()[j];
  Column category{name, std::string(category_encoding)};
  if (request == InputRequest::categories || table.type(j) == CellType::category) return category;
  if (request == InputRequest::labels &&
      (table.type(j) == CellType::text || has_inexact_whole_numbers(table, j)))
    return category;

  const CellKind kind = kind_of_column(table, j);
  if (kind == CellKind::number) return {name};
  if (kind == CellKind::date) return {name, std::string(date_encoding)};
  if (request != InputRequest::none) return category;
  if (!has_few_levels(table, j)) {
    throw table.problem(first_text_row(table, j), j, "is text, not a number; " + table.remedies().text_input);
  }
  warnings.push_back(
      fmt::format("{}: column {} holds text, which is taken as categories", table.source(), quote(name)));
  return category;
}

std::vector<InputRequest> input_requests(Index inputs, Index targets, const std::optional<Kernel>& kernel,
                                         InputRequest otherwise) {
  if (!kernel) return std::vector(inputs, otherwise);
  // A given kernel decides what may hold categories; table_kernel refuses other text.
  std::vector<InputRequest> requests;
  for (const bool is_label : label_inputs(*kernel, inputs, targets)) {
    requests.push_back(is_label ? InputRequest::labels : InputRequest::wanted);
  }
  return requests;
}

void encode_and_read(const Cells& table, const ColumnNames& names, const std::vector<InputRequest>& requests,
                     Dataset& data, bool drop_missing) {
  for (std::size_t k = 0; k < requests.size(); ++k) {
    // Later tables are matched by name, so it must be the only one.
    names.find(table.names()[data.input_places[k]]);
    data.columns.inputs.push_back(choose_encoding(table, data.input_places[k], requests[k], data.warnings));
  }
  choose_rows(table, data, drop_missing);
  for (std::size_t k = 0; k < requests.size(); ++k) {
    Column& column = data.columns.inputs[k];
    if (is_category(column)) column.levels = levels_of(table, data.rows, data.input_places[k], data.warnings);
  }
  read_values(table, data, NewLevels::refuse);
}

Dataset all_as_inputs(const Cells& table, const std::vector<InputRequest>& requests) {
  Dataset data{.warnings = table.warnings()};
  for (std::size_t j = 0; j < table.columns(); ++j) data.input_places.push_back(j);
  encode_and_read(table, ColumnNames(table.names(), table.source()), requests, data, /*drop_missing=*/false);
  return data;
}

}  // namespace

Dataset training_data(const Cells& given, const Selection& selection) {
  const WithMissingCodes table(given, selection.missing);
  require_rows(table);
  Dataset data{.columns = {.missing = selection.missing, .noise_is_deviation = selection.noise_is_deviation},
               .warnings = table.warnings()};
  const ColumnNames names(table.names(), table.source());
  choose_roles(table, names, selection, data);
  find_classes(table, data, selection.classes);

  if (const std::size_t j = data.target_places.back(); selection.targets.empty() &&
                                                       data.columns.classes.empty() &&
                                                       kind_of_column(table, j) != CellKind::number) {
    throw table.problem(first_text_row(table, j), j,
                        "is not a number; the last column is the target unless --target names another");
  }
  for (const std::size_t j : data.target_places)
    data.columns.targets.push_back(table.names()[names.require(table.names()[j])]);
  if (data.noise_place) data.columns.noise = table.names()[*data.noise_place];
  data.columns.header = table.names();

  std::vector<InputRequest> requests =
      input_requests(std::ssize(data.input_places), std::ssize(data.target_places), selection.kernel,
                     selection.inputs.empty() ? InputRequest::none : InputRequest::wanted);
  for (const std::size_t j : names.choose(selection.categorical)) {
    const auto input = std::ranges::find(data.input_places, j);
    if (input == data.input_places.end())
      throw InvalidArgument("the categorical column " + quote(table.names()[j]) + " is not an input");
    requests[input - data.input_places.begin()] = InputRequest::categories;
  }
  encode_and_read(table, names, requests, data, selection.drop_missing);
  if (!selection.exposure.empty() && !data.columns.inputs.back().encoding.empty())
    throw InvalidArgument("the exposure " + quote(data.columns.inputs.back().name) +
                          " must hold plain numbers");

  for (Index k = 0; k < data.y.cols(); ++k) {
    if (data.y.col(k).array().isNaN().all()) {
      throw InvalidArgument(fmt::format("{}: column {} has no values; all are missing", table.source(),
                                        quote(data.columns.targets[k])));
    }
  }
  return data;
}

Dataset training_inputs(const Cells& table, const std::optional<Kernel>& kernel, Index targets) {
  return all_as_inputs(table, input_requests(std::ssize(table.names()), targets, kernel, InputRequest::none));
}

Dataset encoded_inputs(const Cells& table) {
  return all_as_inputs(table, std::vector(table.columns(), InputRequest::wanted));
}

}  // namespace krig::detail
