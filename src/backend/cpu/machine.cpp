#include "backend/cpu/machine.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace krig::detail {
namespace {

// The number after `key`, or the first in the file. A limit of "max" or -1 is no number.
std::optional<std::size_t> number_in(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  long long value = 0;
  if (file >> value && value >= 0) return static_cast<std::size_t>(value);
  return std::nullopt;
}

// The folders of this process's control group and its ancestors, in either version of the interface.
std::vector<std::string> cgroup_folders(const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string names = line.substr(first + 1, second - first - 1);
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    const std::string root = names.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    for (std::string path = line.substr(second + 1); path.starts_with('/'); path.erase(path.rfind('/'))) {
      folders.push_back(root + path + "/");
    }
    folders.push_back(root + "/");
  }
  return folders;
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* reclaimable;
};
constexpr MemoryFiles kMemoryFiles[] = {
    {"memory.max", "memory.current", "inactive_file"},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"}};

// The tightest control group's limit, less its use if asked, or `bytes` if that is smaller.
std::size_t within_cgroups(std::size_t bytes, bool less_use) {
  for (const std::string& folder : cgroup_folders("memory")) {
    for (const MemoryFiles& files : kMemoryFiles) {
      const auto limit = number_in(folder + files.limit);
      if (!limit) continue;
      std::size_t used = less_use ? number_in(folder + files.usage).value_or(0) : 0;
      if (used > 0) used -= std::min(used, number_in(folder + "memory.stat", files.reclaimable).value_or(0));
      bytes = std::min(bytes, *limit - std::min(*limit, used));
    }
  }
  return bytes;
}

// The tightest of `ulimit -v` and `ulimit -d`, less its use if asked, or `bytes` if that is smaller.
std::size_t within_process_limits(std::size_t bytes, bool less_use) {
  for (const auto& [resource, key] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const std::size_t used = less_use ? 1024 * number_in("/proc/self/status", key).value_or(0) : 0;
    bytes = std::min<std::size_t>(bytes, limit.rlim_cur - std::min<std::size_t>(limit.rlim_cur, used));
  }
  return bytes;
}

int count_cores() {
  std::size_t cores = std::thread::hardware_concurrency();
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  for (const std::string& folder : cgroup_folders("cpu")) {
    std::size_t quota = 0;
    std::size_t period = 0;
    if (!(std::ifstream(folder + "cpu.max") >> quota >> period)) {
      quota = number_in(folder + "cpu.cfs_quota_us").value_or(0);
      period = number_in(folder + "cpu.cfs_period_us").value_or(0);
    }
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return std::max(static_cast<int>(cores), 1);
}

}  // namespace

int available_cores() {
  static const int cores = count_cores();
  return cores;
}

std::size_t machine_memory() {
  static const std::size_t bytes = within_process_limits(
      within_cgroups(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE), false),
      false);
  return bytes;
}

std::size_t free_machine_memory() {
  const auto kibibytes = number_in("/proc/meminfo", "MemAvailable:");
  return std::min(within_cgroups(kibibytes ? *kibibytes * 1024 : machine_memory(), true),
                  free_address_space());
}

std::size_t free_address_space() {
  return within_process_limits(std::numeric_limits<std::size_t>::max(), true);
}

}  // namespace krig::detail
