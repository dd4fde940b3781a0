#pragma once

#include <cstddef>

#include "krig/errors.hpp"

namespace krig::detail {

struct PastLimit : FileError {
  using FileError::FileError;
};

// docs/tables.md states these.
inline constexpr std::size_t max_table_columns = 100'000;
inline constexpr std::size_t max_line_bytes = std::size_t{16} << 20;
inline constexpr std::size_t max_table_bytes = (std::size_t{4} << 30) - 1;
inline constexpr std::size_t max_workbook_part_bytes = std::size_t{512} << 20;

}  // namespace krig::detail
