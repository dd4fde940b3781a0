#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "krig/errors.hpp"

namespace krig::detail {

// The bytes of a file, or of standard input for "-", unpacked if they are gzip. `source` names them in
// messages. Throws FileError, and stops at once past a limit.
std::string read_unpacked(const std::filesystem::path& path, const std::string& source);

// Throws FileError, with the remedy, for the start of a format that is not read.
void refuse_other_formats(std::string_view bytes, const std::string& source);

FileError too_large(const std::string& source);

}  // namespace krig::detail
