#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "krig/options.hpp"

namespace krig::cli {

// To standard output. Throws FileError if that fails, as on a full disk.
void print(std::string_view text);

// One line each, to standard error.
void print_error(std::string_view message);
void print_warnings(const std::vector<std::string>& warnings);

// Prints estimates of long work to standard error, and on a terminal, a line of progress that the next output
// clears.
ProgressCallback progress_display();

}  // namespace krig::cli
