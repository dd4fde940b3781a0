#pragma once

#include <string>
#include <string_view>

#include "krig/columns.hpp"

namespace krig::detail {

// Builds comma-separated text that Table reads back to the same cells.
class CsvWriter {
 public:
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
  std::string buffer_;
  bool row_is_open_ = false;
};

// Undoes the doubled quotes and the apostrophe of CsvWriter::text.
std::string unescape_field(std::string_view field);

}  // namespace krig::detail
