#include <algorithm>
#include <charconv>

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
  const std::string_view count = count_line.substr(0, count_line.find_first_of(" \t"));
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
  const std::string_view first_row = take_line(text);
  for (const char delimiter : {any_blanks, ','}) {
    Record row;
    if (RecordReader(first_row, delimiter, source).next(row) && row.used_width() == width &&
        std::ranges::all_of(row.fields,
                            [](auto field) { return read_number(field).is_number() || is_missing(field); })) {
      return Layout{delimiter, width, header, header.line + 1};
    }
  }
  return {};
}

}  // namespace krig::detail
