#pragma once

#include <string>
#include <string_view>

#include "posterior/saved_model.hpp"

namespace krig::detail {

std::string encode_model(const SavedModel& saved);

// Throws FileError, or Unsupported for a user's kernel or mean that is not registered.
SavedModel decode_model(std::string_view bytes, const std::string& source);

}  // namespace krig::detail
