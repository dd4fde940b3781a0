#include "cli/address_limit.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

namespace krig::cli {

void restart_if_memory_is_limited(char** argv) {
  const auto is_limited = [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  };
  constexpr const char* name = "OPENBLAS_NUM_THREADS";
  const char* threads = std::getenv(name);
  if ((threads != nullptr && std::string_view(threads) == "1") ||
      !(is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)))
    return;
  std::error_code unknown;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", unknown);
  if (!unknown && setenv(name, "1", 1) == 0) execv(self.c_str(), argv);
}

}  // namespace krig::cli
