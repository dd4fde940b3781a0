#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace krig::detail {

// Stand in for a delimiter: runs of spaces and tabs, and a table of one column.
inline constexpr char any_blanks = ' ';
inline constexpr char no_delimiter = '\n';

// A line of a table, or several where a quoted field holds line breaks.
struct Record {
  std::size_t line = 0;  // From 1
  std::string_view text{};
  // Trimmed, and without enclosing quotes; doubled quotes inside are still doubled.
  std::vector<std::string_view> fields{};
  bool is_comment = false;
  bool follows_empty_row = false;

  // The number of fields up to the last that is not empty.
  std::size_t used_width() const;
  // Whether it has a field for each of `width` columns, and nothing after them.
  bool fits(std::size_t width) const { return fields.size() >= width && used_width() <= width; }
  // Whether words such as "Provisional" follow the number in the last of `width` columns.
  bool ends_in_remark(std::size_t width) const;
};

// A number, with or without a flag, or a date.
bool is_value(std::string_view field);

// Splits text into records, leaving out empty rows and Markdown's fences and rules.
class RecordReader {
 public:
  RecordReader(std::string_view text, char delimiter, std::string source)
      : rest_(text), delimiter_(delimiter), source_(std::move(source)) {}

  // False at the end. Throws FileError for a quote that is never closed and past the limits.
  bool next(Record& record);

 private:
  void split_line(Record& record);
  std::string_view take_field(bool quotes_may_span_lines);
  void skip_blanks();
  bool at_line_end() const;
  bool ends_field(char c) const;

  std::string_view rest_;
  char delimiter_;
  std::string source_;
  std::size_t line_ = 1;
};

}  // namespace krig::detail
