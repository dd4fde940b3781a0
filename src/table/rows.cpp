#include "table/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "table/column_reader.hpp"
#include "table/encoding.hpp"

namespace krig::detail {
namespace {

// The column in which a row lacks what it needs, if any. One target of several is enough.
std::optional<std::size_t> gap_in(const Cells& table, std::size_t row, const Dataset& data) {
  for (std::size_t k = 0; k < data.input_places.size(); ++k) {
    const std::size_t j = data.input_places[k];
    if (is_category(data.columns.inputs[k]) ? table.lacks_label(row, j) : table.lacks_number(row, j))
      return j;
  }
  const auto lacks = [&](std::size_t j) { return table.lacks_number(row, j); };
  if (!data.target_places.empty() && std::ranges::all_of(data.target_places, lacks))
    return data.target_places.front();
  return data.noise_place && lacks(*data.noise_place) ? data.noise_place : std::nullopt;
}

void set_table_column(Matrix& matrix, Index k, const std::vector<double>& values) {
  std::ranges::copy(values, matrix.data() + k * matrix.rows());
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

void read_values(const Cells& table, Dataset& data, NewLevels new_levels) {
  ColumnReader reader(table, data.rows);
  const Index n = std::ssize(data.rows);
  data.x.resize(n, std::ssize(data.input_places));
  for (Index k = 0; k < data.x.cols(); ++k) {
    const std::size_t j = data.input_places[k];
    Column& column = data.columns.inputs[k];
    set_table_column(data.x, k,
                     is_category(column)
                         ? category_codes(table, data.rows, j, column, new_levels, data.warnings)
                     : is_date(column) ? reader.dates(j, column, data.warnings)
                                       : reader.numbers(j));
  }
  data.y.resize(n, std::ssize(data.target_places));
  for (Index k = 0; k < data.y.cols(); ++k)
    set_table_column(data.y, k, reader.numbers(data.target_places[k]));
  if (!data.noise_place) return;
  data.noise = Vector::Map(reader.numbers(*data.noise_place).data(), n);
  for (Index i = 0; i < n; ++i) {
    if (data.noise[i] < 0)
      throw InvalidArgument(table.place(data.rows[i], *data.noise_place) +
                            ": a noise variance cannot be negative");
  }
}

Matrix plain_numbers(const Cells& table) {
  std::vector<std::size_t> rows(table.rows());
  std::iota(rows.begin(), rows.end(), 0);
  ColumnReader reader(table, rows);
  Matrix numbers(table.rows(), table.columns());
  for (Index k = 0; k < numbers.cols(); ++k) set_table_column(numbers, k, reader.numbers(k));
  return numbers;
}

}  // namespace krig::detail
