#include "io/table/records.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/table/limits.hpp"
#include "krig/errors.hpp"
#include "table/date_text.hpp"
#include "table/number_text.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

bool is_line_break(char c) { return c == '\n' || c == '\r'; }

// The place of the quote that closes the one at the front.
std::size_t closing_quote(std::string_view text) {
  std::size_t at = text.find('"', 1);
  while (at != std::string_view::npos && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
  return at;
}

std::size_t count_line_breaks(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    count += is_line_break(text[i]) && !text.substr(i).starts_with("\r\n");
  }
  return count;
}

bool is_markdown_decoration(std::string_view line) {
  return line.starts_with("```") || (line.find_first_not_of("-=+|: \t") == std::string_view::npos &&
                                     line.find("--") != std::string_view::npos);
}

}  // namespace

std::size_t Record::used_width() const {
  std::size_t width = fields.size();
  while (width > 0 && fields[width - 1].empty()) --width;
  return width;
}

bool Record::ends_in_remark(std::size_t width) const {
  const auto is_numeric = [](std::string_view field) {
    return read_number(without_flag(field)).is_number() || is_missing(field);
  };
  return width > 1 && used_width() > width && is_numeric(fields[width - 1]) && !is_numeric(fields[width]);
}

bool is_value(std::string_view field) {
  return read_number(without_flag(field)).is_number() || read_date(field);
}

bool RecordReader::next(Record& record) {
  record.follows_empty_row = false;
  while (!rest_.empty()) {
    split_line(record);
    if (record.used_width() == 0) {
      record.follows_empty_row = true;
    } else if (!is_markdown_decoration(record.text)) {
      return true;
    }
  }
  return false;
}

void RecordReader::split_line(Record& record) {
  record.line = line_;
  record.fields.clear();
  const std::string_view start = rest_;
  skip_blanks();
  // "#N/A" is a cell.
  record.is_comment = (rest_.starts_with('#') &&
                       !is_missing(trim(rest_.substr(0, rest_.substr(0, 10).find_first_of(",;|\t\r\n "))))) ||
                      rest_.starts_with("//") || rest_.starts_with("% ") || rest_.starts_with("%%");
  if (record.is_comment) rest_.remove_prefix(std::min(rest_.find_first_not_of("#/%"), rest_.size()));
  if (delimiter_ == '|' && rest_.starts_with('|')) rest_.remove_prefix(1);

  while (true) {
    record.fields.push_back(take_field(!record.is_comment));
    if (record.fields.size() > max_table_columns) {
      throw PastLimit(
          fmt::format("{}, line {}: more than the limit of {} columns", source_, line_, max_table_columns));
    }
    if (at_line_end()) break;
    if (delimiter_ != any_blanks) rest_.remove_prefix(1);
  }
  record.text = start.substr(0, start.size() - rest_.size());
  if (record.text.size() > max_line_bytes) {
    throw PastLimit(fmt::format("{}, line {}: longer than the limit of {} MiB", source_, record.line,
                                max_line_bytes >> 20));
  }
  if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  ++line_;
}

// Stops at the next delimiter or line end; between blanks, at the next field.
std::string_view RecordReader::take_field(bool quotes_may_span_lines) {
  skip_blanks();
  const std::string_view start = rest_;
  if (start.starts_with('"')) {
    const std::size_t close = closing_quote(start);
    const std::size_t breaks = count_line_breaks(start.substr(0, close));
    if (close != std::string_view::npos && (breaks == 0 || quotes_may_span_lines)) {
      rest_.remove_prefix(close + 1);
      const bool has_gap = delimiter_ == any_blanks && !rest_.empty() && ends_field(rest_.front());
      skip_blanks();
      if (has_gap || at_line_end() || rest_.front() == delimiter_) {
        line_ += breaks;
        return trim(start.substr(1, close - 1));
      }
      rest_ = start;  // The quotes are part of the text, as in: "Big" lake
    }
    if (quotes_may_span_lines && (breaks > 0 || close == std::string_view::npos)) {
      throw FileError(fmt::format("{}, line {}: a quote is opened and not closed", source_, line_));
    }
  }
  const std::size_t size =
      std::ranges::find_if(start, [this](char c) { return ends_field(c); }) - start.begin();
  rest_.remove_prefix(size);
  skip_blanks();
  return trim(start.substr(0, size));
}

void RecordReader::skip_blanks() {
  while (rest_.starts_with(' ') || (rest_.starts_with('\t') && delimiter_ != '\t')) rest_.remove_prefix(1);
}

bool RecordReader::at_line_end() const { return rest_.empty() || is_line_break(rest_.front()); }

bool RecordReader::ends_field(char c) const {
  return c == delimiter_ || is_line_break(c) || (delimiter_ == any_blanks && c == '\t');
}

}  // namespace krig::detail
