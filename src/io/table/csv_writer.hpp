#pragma once

#include <string>
#include <string_view>

#include "krig/columns.hpp"

namespace krig::detail {

// Builds delimited text that Table reads back to the same cells.
class CsvWriter {
 public:
  explicit CsvWriter(char delimiter = ',', bool has_decimal_comma = false)
      : delimiter_(delimiter), has_decimal_comma_(has_decimal_comma) {}

  // The shortest digits that read back exactly.
  void number(double value);
  // Quoted where needed. What a spreadsheet would run as a formula gets an apostrophe in front.
  void text(std::string_view value);
  // A number, a date or a category, as the column's encoding says.
  void value(double value, const Column& column);
  void end_row();

  // What has been written since the last call.
  std::string take();

 private:
  void start_field();
  char delimiter_;
  bool has_decimal_comma_;
  std::string buffer_;
  bool row_is_open_ = false;
};

// Undoes the doubled quotes and the apostrophe of CsvWriter::text.
std::string unescape_field(std::string_view field);

}  // namespace krig::detail
