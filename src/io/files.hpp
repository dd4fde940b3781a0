#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "krig/errors.hpp"

namespace krig::detail {

// "cannot ACTION 'PATH': " and the system's reason for the error number.
FileError file_error(std::string_view action, const std::filesystem::path& path, int error_number);

// All the bytes of a file. `check` sees what has been read so far, and may throw to end the reading.
std::string read_file(const std::filesystem::path& path, const std::function<void(std::string_view)>& check);

// Throws the FileError that write_atomically would for a missing or read-only folder.
void check_writable(const std::filesystem::path& path);

// After a failure or a crash the old file is whole. A link is followed, and permissions are kept.
// What is not a regular file, such as a pipe, is written in place.
void write_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace krig::detail
