#pragma once

// How the command reaches libkrig_mpi, which it loads only under mpirun. No MPI header is needed for it.

#include <functional>

#include "krig/options.hpp"

namespace krig::detail {

// MPI runs for as long as this lives.
class Launch {
 public:
  virtual ~Launch() = default;
  virtual int rank() const = 0;
  // As mpi::together() and mpi::split(), over all ranks.
  virtual void together(const std::function<void()>& work) = 0;
  virtual void split(Options& options) const = 0;
};

// Returns a new Launch, or null if the library is of another version.
using LaunchEntry = Launch* (*)(const char* version);
inline constexpr const char* kLaunchEntry = "krig_mpi_launch";

}  // namespace krig::detail
