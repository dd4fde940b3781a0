#pragma once

namespace krig::cli {

// From now on Ctrl-C and SIGTERM end the command with one line.
void handle_interrupts();

// From now on it takes a second signal to do so. A command that has begun to write its file finishes, so that
// its status says whether the file changed.
void finish_despite_interrupts();

}  // namespace krig::cli
