#pragma once

#include <string>
#include <string_view>

#include "krig/matrix.hpp"

namespace krig::detail {

inline bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }

// A NumPy array of one or two dimensions. Throws FileError.
Matrix read_npy(std::string_view bytes, const std::string& source);

}  // namespace krig::detail
