#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace krig::mpi {

// An exception as plain data, to send to other ranks.
struct Failure {
  std::array<std::int64_t, 4> numbers{};  // The kind, the message's length, and what the type carries
  std::string message{};
};

// Throws DeviceError, with MPI's message, unless `status` is MPI_SUCCESS.
void check_mpi(int status);

// The exception being handled.
Failure current_failure();
// Throws an Error of the same type, whose message names the rank that failed.
[[noreturn]] void throw_failure(const Failure& failure, int rank);

}  // namespace krig::mpi
