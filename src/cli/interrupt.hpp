#pragma once

#include <functional>

namespace krig::cli {

// Ctrl-C or a termination request then ends the command at once, with a line that says so.
void handle_interrupts();

// Holds a first interrupt until `work` ends, so that a file being written leaves no temporary one.
void without_interrupts(const std::function<void()>& work);

}  // namespace krig::cli
