#include "table/frame.hpp"

#include <fmt/format.h>

#include <cmath>

namespace krig::detail {

Frame::Frame(std::string source, std::vector<FrameColumn> columns) : columns_(std::move(columns)) {
  source_ = std::move(source);
  std::optional<Index> length;
  for (const FrameColumn& column : columns_) {
    names_.push_back(column.name);
    if (column.type == CellType::unknown) continue;
    if (length && column.values.size() != *length) {
      throw InvalidArgument(
          fmt::format("{}: column {} must be as long as the others", source_, quote(column.name)));
    }
    length = column.values.size();
  }
  rows_ = length.value_or(0);
}

double Frame::value(std::size_t row, std::size_t column) const {
  return type(column) == CellType::unknown ? std::nan("") : columns_[column].values[static_cast<Index>(row)];
}

std::string_view Frame::cell(std::size_t row, std::size_t column) const {
  if (has_values(type(column)) || lacks_label(row, column)) return {};
  return columns_[column].labels.at(static_cast<std::size_t>(value(row, column)));
}

std::string Frame::text(std::size_t row, std::size_t column) const {
  if (!has_values(type(column)) || lacks_label(row, column)) return std::string(cell(row, column));
  const double number = value(row, column);
  if (type(column) == CellType::number)
    return number == std::floor(number) ? fmt::format("{:.0f}", number + 0.0) : number_text(number);
  if (type(column) == CellType::duration) return date_text(number, "%H:%M:%S");
  return date_text(number, type(column) == CellType::date ? "%Y-%m-%d %H:%M:%S" : "%Y-%m-%d %H:%M:%S+00:00");
}

bool Frame::lacks_number(std::size_t row, std::size_t column) const {
  return has_values(type(column)) ? lacks_label(row, column) : is_missing(cell(row, column));
}

// A frame marks its own gaps, so "NA" is a label like any other.
bool Frame::lacks_label(std::size_t row, std::size_t column) const { return std::isnan(value(row, column)); }

std::string Frame::place(std::size_t row, std::size_t column) const {
  return fmt::format("{}, row {}, column {}", source_, row, quote(names_[column]));
}

Remedies Frame::remedies() const {
  return {.missing_value = "fill it in, or drop the row",
          .text_input = "leave the column out, convert it, or give it the dtype 'category'",
          .decimal_mark = "convert the column to numbers",
          .date_order = "convert the column to dates",
          .missing_code = "drop the rows that hold {}"};
}

}  // namespace krig::detail
