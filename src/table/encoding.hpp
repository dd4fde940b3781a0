#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "krig/columns.hpp"
#include "table/date_text.hpp"
#include "table/number_text.hpp"

namespace krig::detail {

// The values of Column::encoding.
inline constexpr std::string_view category_encoding = "category";
inline constexpr std::string_view date_encoding = "date:";

inline bool is_category(const Column& column) { return column.encoding == category_encoding; }
inline bool is_date(const Column& column) { return column.encoding.starts_with(date_encoding); }
inline std::string_view date_pattern(const Column& column) {
  return std::string_view(column.encoding).substr(date_encoding.size());
}

// The name of column j, from 0, of a table without a header.
inline std::string name_by_place(std::size_t j) { return "column" + std::to_string(j + 1); }

// From here on, neighbouring whole numbers may round to one double.
inline constexpr double least_inexact_whole_number = 0x1p53;

// A value of x as its column would show it.
inline std::string value_text(double value, const Column& column) {
  if (is_date(column)) return date_text(value, date_pattern(column));
  const bool is_level =
      value >= 0 && value < static_cast<double>(column.levels.size()) && value == std::floor(value);
  return is_category(column) && is_level ? column.levels[static_cast<std::size_t>(value)]
                                         : number_text(value);
}

}  // namespace krig::detail
