#include "table/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "krig/posterior.hpp"
#include "table/column_reader.hpp"
#include "table/encoding.hpp"
#include "table/missing_codes.hpp"

namespace krig::detail {
namespace {

// The column in which a row lacks what it needs, if any. One target of several is enough.
std::optional<std::size_t> gap_in(const Cells& table, std::size_t row, const Dataset& data) {
  for (std::size_t k = 0; k < data.input_places.size(); ++k) {
    const std::size_t j = data.input_places[k];
    if (is_category(data.columns.inputs[k]) ? table.lacks_label(row, j) : table.lacks_number(row, j))
      return j;
  }
  const auto lacks = [&](std::size_t j) {
    return data.columns.classes.empty() ? table.lacks_number(row, j) : table.lacks_label(row, j);
  };
  if (!data.target_places.empty() && std::ranges::all_of(data.target_places, lacks))
    return data.target_places.front();
  return data.noise_place && table.lacks_number(row, *data.noise_place) ? data.noise_place : std::nullopt;
}

void set_table_column(Matrix& matrix, Index k, const std::vector<double>& values) {
  std::ranges::copy(values, matrix.data() + k * matrix.rows());
}

// What a model holds for column j of the table.
std::vector<double> known_values(const Posterior& model, const Dataset& data, std::size_t j) {
  const Matrix& x = model.x();
  const Index input = std::ranges::find(data.input_places, j) - data.input_places.begin();
  const Index target = std::ranges::find(data.target_places, j) - data.target_places.begin();
  const Index targets = std::ssize(data.target_places);
  std::vector<double> values;
  for (Index i = 0; i < x.rows(); ++i) {
    if (input < std::ssize(data.input_places)) {
      values.push_back(x(i, input));
    } else if (target < targets && (targets == 1 || x(i, x.cols() - 1) == static_cast<double>(target))) {
      values.push_back(model.y()(i));
    }
  }
  return values;
}

}  // namespace

void require_rows(const Cells& table) {
  if (table.rows() == 0) throw InvalidArgument(table.source() + " has a header but no rows of data");
}

bool is_blank_column(const Cells& table, std::size_t j) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (!table.lacks_label(row, j)) return false;
  }
  return true;
}

void choose_rows(const Cells& table, Dataset& data, bool drop_missing) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const auto gap = gap_in(table, row, data);
    if (!gap) {
      data.rows.push_back(row);
    } else if (row == 0 && table.rows() > 1 && data.target_places.size() < 2 &&
               is_blank_column(table, *gap)) {
      throw InvalidArgument(fmt::format("{}: column {} has no values; all are missing", table.source(),
                                        quote(table.names()[*gap])));
    } else if (!drop_missing) {
      const std::string cell = table.text(row, *gap);
      throw InvalidArgument(fmt::format("{}: the value is missing ({}); {}", table.place(row, *gap),
                                        cell.empty() ? "empty" : quote(cell),
                                        table.remedies().missing_value));
    }
  }
  if (const std::size_t dropped = table.rows() - data.rows.size()) {
    if (data.rows.empty()) throw InvalidArgument(table.source() + " has no rows without missing values");
    data.warnings.push_back(fmt::format("{}: dropped {} row{} with missing values, of {}", table.source(),
                                        dropped, dropped == 1 ? "" : "s", table.rows()));
  }
}

void read_values(const Cells& table, Dataset& data, NewLevels new_levels, const Posterior* model) {
  ColumnReader reader(table, data.rows, data.warnings, mark_named(data.columns.decimal_mark));
  const auto numbers = [&](std::size_t j) {
    std::vector<double> values = reader.numbers(j);
    const auto known = [&] {
      return model != nullptr ? known_values(*model, data, j) : std::vector<double>();
    };
    warn_of_likely_codes(table, data.rows, j, values, known, data.warnings);
    return values;
  };
  const Index n = std::ssize(data.rows);
  data.x.resize(n, std::ssize(data.input_places));
  for (Index k = 0; k < data.x.cols(); ++k) {
    const std::size_t j = data.input_places[k];
    Column& column = data.columns.inputs[k];
    set_table_column(data.x, k,
                     is_category(column)
                         ? category_codes(table, data.rows, j, column, new_levels, data.warnings)
                     : is_date(column) ? reader.dates(j, column)
                                       : numbers(j));
  }
  data.y.resize(n, std::ssize(data.target_places));
  for (Index k = 0; k < data.y.cols(); ++k) {
    const std::size_t j = data.target_places[k];
    Column classes{.name = table.names()[j], .levels = data.columns.classes};
    set_table_column(data.y, k,
                     classes.levels.empty()
                         ? numbers(j)
                         : category_codes(table, data.rows, j, classes, NewLevels::refuse, data.warnings));
  }
  if (data.noise_place) {
    data.noise = Vector::Map(numbers(*data.noise_place).data(), n);
    const bool is_deviation = data.columns.noise_is_deviation;
    if (Index row = 0; n > 0 && data.noise.minCoeff(&row) < 0) {
      throw InvalidArgument(table.place(data.rows[row], *data.noise_place) +
                            (is_deviation ? ": a standard deviation" : ": a noise variance") +
                            " cannot be negative");
    }
    if (is_deviation) data.noise = data.noise.cwiseAbs2();
  }
  if (data.columns.decimal_mark.empty()) data.columns.decimal_mark = name_of(reader.mark_used());
}

Matrix plain_numbers(const Cells& table) {
  std::vector<std::size_t> rows(table.rows());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<std::string> unused;
  ColumnReader reader(table, rows, unused);
  Matrix numbers(table.rows(), table.columns());
  for (Index k = 0; k < numbers.cols(); ++k) set_table_column(numbers, k, reader.numbers(k));
  return numbers;
}

Dataset targets_alone(const Cells& table, Columns columns, ClassRule rule, const Posterior* model) {
  Dataset data{.columns = std::move(columns)};
  data.columns.inputs.clear();
  data.target_places.resize(table.columns());
  std::iota(data.target_places.begin(), data.target_places.end(), 0);
  find_classes(table, data, rule);
  // Gaps among numbers are left to the model, which may take them as outputs that a row lacks.
  if (data.columns.classes.empty()) {
    data.rows.resize(table.rows());
    std::iota(data.rows.begin(), data.rows.end(), 0);
  } else {
    choose_rows(table, data, /*drop_missing=*/false);
  }
  read_values(WithMissingCodes(table, data.columns.missing), data, NewLevels::refuse, model);
  return data;
}

}  // namespace krig::detail
