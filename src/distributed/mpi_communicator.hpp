#pragma once

#include "distributed/machine.hpp"

namespace krig::mpi {

struct Membership {
  std::shared_ptr<Communicator> communicator;
  MachinePlace place;
};

// As communicator(), with `on_error` as the error handler of the duplicate.
Membership join(MPI_Comm ranks, MPI_Errhandler on_error);

}  // namespace krig::mpi
