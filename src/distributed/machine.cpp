#include "distributed/machine.hpp"

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "distributed/failure.hpp"
#include "krig/info.hpp"

namespace krig::mpi {

MachinePlace place_on_machine(MPI_Comm ranks) {
  MPI_Comm machine = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  MachinePlace place;
  check_mpi(MPI_Comm_rank(machine, &place.index));
  check_mpi(MPI_Comm_size(machine, &place.ranks));
  cpu_set_t mine;
  if (sched_getaffinity(0, sizeof mine, &mine) != 0) std::memset(&mine, 0xff, sizeof mine);
  std::vector<cpu_set_t> all(place.ranks);
  check_mpi(MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, machine));
  check_mpi(MPI_Comm_free(&machine));
  place.core_sharers = static_cast<int>(std::ranges::count_if(all, [&](const cpu_set_t& other) {
    cpu_set_t both;
    CPU_AND(&both, &other, &mine);
    return CPU_COUNT(&both) > 0;
  }));
  return place;
}

void share_machine(const MachinePlace& place, Options& options) {
  const bool chooses_device = options.device.kind() == Device::Kind::automatic;
  if (place.ranks == 1 || (options.threads != 0 && !chooses_device)) return;
  SystemInfo info = system_info();
  if (options.threads == 0) options.threads = std::max(1, info.threads / place.core_sharers);
  std::erase_if(info.gpus, [](const GpuInfo& gpu) { return !gpu.problem.empty(); });
  if (chooses_device && !info.gpus.empty()) {
    options.device = Device::cuda(info.gpus[place.index % info.gpus.size()].index);
  }
}

}  // namespace krig::mpi
