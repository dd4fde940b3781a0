#pragma once

#include "krig/mpi.hpp"

namespace krig::mpi {

// A rank among those of its machine.
struct MachinePlace {
  int index = 0;
  int ranks = 1;
  int core_sharers = 1;  // The ranks that may run on a core that this one may, itself included
};

// Every rank must call it.
MachinePlace place_on_machine(MPI_Comm ranks);
// Chooses the GPU and the threads where the options leave them open.
void share_machine(const MachinePlace& place, Options& options);

}  // namespace krig::mpi
