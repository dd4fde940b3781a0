#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/table/records.hpp"

namespace krig::detail {

// Where the table stands in a text, judged from its first rows.
struct Layout {
  char delimiter = no_delimiter;
  std::size_t width = 0;
  std::optional<Record> header{};
  std::size_t first_line = 0;  // Of the data
  bool has_values = true;      // Whether a column holds numbers or dates
  std::vector<std::string> warnings{};
};

// `has_header` and `delimiter`, if given, override the judgement. Throws FileError if there is no table or no
// one reading.
Layout find_layout(std::string_view text, const std::string& source, std::optional<bool> has_header,
                   std::optional<char> delimiter);

// The GeoEAS form, which GSLIB also uses: a title, the number of columns, a line for each name, and numbers.
std::optional<Layout> geoeas_layout(std::string_view text, const std::string& source);

}  // namespace krig::detail
