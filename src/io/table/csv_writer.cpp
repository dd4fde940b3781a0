#include "io/table/csv_writer.hpp"

#include <algorithm>
#include <utility>

#include "table/encoding.hpp"
#include "table/number_text.hpp"

namespace krig::detail {
namespace {

bool looks_like_formula(std::string_view text) {
  const std::size_t start = text.find_first_not_of('\'');
  return start != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[start]) != std::string_view::npos;
}

}  // namespace

void CsvWriter::start_field() {
  if (std::exchange(row_is_open_, true)) buffer_ += delimiter_;
}

void CsvWriter::number(double value) {
  start_field();
  std::string digits = number_text(value);
  if (has_decimal_comma_) std::ranges::replace(digits, '.', ',');
  buffer_ += digits.find(delimiter_) == std::string::npos ? digits : '"' + digits + '"';
}

void CsvWriter::text(std::string_view value) {
  start_field();
  const bool needs_quotes =
      value.find_first_of(",;|\t\"\r\n") != std::string_view::npos || value.find_first_of("#/%`") == 0;
  if (needs_quotes) buffer_ += '"';
  if (looks_like_formula(value) && !read_number(value).point) buffer_ += '\'';
  for (const char c : value) buffer_.append(c == '"' ? 2 : 1, c);
  if (needs_quotes) buffer_ += '"';
}

void CsvWriter::value(double value, const Column& column) {
  if (column.encoding.empty()) return number(value);
  text(value_text(value, column));
}

void CsvWriter::end_row() {
  buffer_ += '\n';
  row_is_open_ = false;
}

std::string CsvWriter::take() { return std::exchange(buffer_, {}); }

std::string unescape_field(std::string_view field) {
  if (field.starts_with('\'') && looks_like_formula(field)) field.remove_prefix(1);
  std::string text;
  for (std::size_t i = 0; i < field.size(); ++i) {
    text += field[i];
    if (field.substr(i).starts_with("\"\"")) ++i;
  }
  return text;
}

}  // namespace krig::detail
