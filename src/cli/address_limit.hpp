#pragma once

namespace krig::cli {

// As it loads, OpenBLAS starts a thread for each core and maps 128 MiB for each. Where a ulimit refuses that,
// they try for ever. krig does not use them, so under such a limit this starts the command again without
// them.
void restart_if_memory_is_limited(char** argv);

}  // namespace krig::cli
