#include <algorithm>
#include <charconv>
#include <span>

#include "io/table/layout.hpp"
#include "io/table/limits.hpp"
#include "table/number_text.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  return trim(line);
}

}  // namespace

std::optional<Layout> geoeas_layout(std::string_view text, const std::string& source) {
  take_line(text);
  // A grid's sizes may follow the count.
  const std::string_view count_line = take_line(text);
  const std::string_view count = count_line.substr(0, count_line.find_first_of(" \t,"));
  std::size_t width = 0;
  const char* const end = count.data() + count.size();
  if (std::from_chars(count.data(), end, width).ptr != end || width < 2 || width > max_table_columns)
    return {};

  Record header{.line = 2 + width, .text = count_line};
  while (header.fields.size() < width) {
    const std::string_view name = take_line(text);
    if (name.empty() || read_number(name.substr(0, name.find_first_of(" \t,;"))).is_number()) return {};
    header.fields.push_back(name);
  }
  std::string_view first_row;
  while (first_row.empty() && !text.empty()) first_row = take_line(text);
  const auto is_numeric = [](std::string_view field) { return is_value(field) || is_missing(field); };
  for (const char delimiter : {any_blanks, ','}) {
    const auto split = [&](std::string_view line) {
      Record record;
      RecordReader(line, delimiter, source).next(record);
      return record;
    };
    const Record row = split(first_row);
    if (row.used_width() != width && !row.ends_in_remark(width)) continue;
    // Unless the count stands alone, these lines may be a plain table whose first column mixes numbers and
    // text.
    const auto is_like_row = [&](std::string_view line) {
      return split(line).fields.size() == row.fields.size();
    };
    if (count == count_line
            ? std::ranges::any_of(row.fields, is_numeric)
            : std::ranges::all_of(std::span(row.fields).first(width), is_numeric) &&
                  !(is_like_row(count_line) && std::ranges::all_of(header.fields, is_like_row))) {
      return Layout{delimiter, width, header, header.line + 1};
    }
  }
  return {};
}

}  // namespace krig::detail
