#pragma once

#include <string>
#include <string_view>

namespace krig::detail {

inline bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }

// A NumPy array of one or two dimensions as tab-separated text with exact numbers. Throws FileError.
std::string npy_as_text(std::string_view bytes, const std::string& source);

}  // namespace krig::detail
