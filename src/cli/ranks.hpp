#pragma once

#include <memory>

#include "distributed/launch.hpp"

namespace krig::cli {

// Starts MPI if a launcher such as mpirun started several ranks, and is otherwise null. Only then is
// libkrig_mpi loaded. Throws Unsupported if it does not load.
std::unique_ptr<detail::Launch> join_ranks();

// Every rank runs the command, and only this one prints and writes files.
bool is_first_rank();

}  // namespace krig::cli
