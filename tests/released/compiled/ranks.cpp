#include "krig/mpi.hpp"

krig::Options released_rank_options() {
  const std::shared_ptr<krig::Communicator> world = krig::mpi::communicator();
  krig::mpi::together(world, [] {});
  krig::Options options = krig::mpi::split(krig::mpi::split(krig::mpi::split()), MPI_COMM_SELF);
  options.iterative.communicator = krig::mpi::communicator(MPI_COMM_SELF);
  return options;
}
