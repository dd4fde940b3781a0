#pragma once

#include <string>
#include <string_view>

namespace krig::detail {

inline bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\3\4"); }

struct Sheet {
  std::string name;
  std::string text;  // UTF-8 with tabs between the cells, and each row on the line of its number
};

// Of an .xlsx workbook. `sheet` is a name or a place from 1; empty is the first that is not hidden. Throws
// FileError.
Sheet read_sheet(std::string_view bytes, const std::string& sheet, const std::string& source);

}  // namespace krig::detail
