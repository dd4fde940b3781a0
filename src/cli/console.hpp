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

// A line on standard error that the next output clears; empty unless that is a terminal.
ProgressCallback progress_display();

}  // namespace krig::cli
