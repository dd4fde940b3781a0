#pragma once

// Conjugate gradients over MPI ranks, with one GPU or CPU each. Link to krig::mpi.

#include <mpi.h>

#include <functional>
#include <memory>

#include "krig/export.hpp"
#include "krig/options.hpp"

namespace krig::mpi {

/// For IterativeOptions::communicator. Every rank of `ranks` must call this, after MPI_Init; krig sends
/// only on a duplicate of it. Throws InvalidArgument if MPI is not running.
///
/// Every rank then passes the same model, options (the device and the threads apart) and data, all rows of
/// it, and makes the same calls on the posterior, from one thread at a time. Each gets the same answers.
/// If a call fails on one rank it throws on all: the same type of Error, with that rank's message.
///
/// Two failures cannot be passed on, and throw only where they happen. A call from a thread other than the
/// one that started MPI is an InvalidArgument, unless MPI_Init_thread gave MPI_THREAD_SERIALIZED or more.
/// An error of MPI's own is a DeviceError, as is every later exchange; end the job with MPI_Abort.
KRIG_API std::shared_ptr<Communicator> communicator(MPI_Comm ranks = MPI_COMM_WORLD);

/// For the options of this rank. The ranks of one machine take its GPUs in turn, where the device is
/// automatic and there is one that works, and share its cores, where the threads are left at 0.
/// Every rank must call it. Returns `options` with those and the communicator filled in.
KRIG_API Options split(Options options = {}, MPI_Comm ranks = MPI_COMM_WORLD);

/// Runs `work` on every rank. If it throws on one, such as on reading a file, this throws on all, and no
/// rank is left waiting in a call to krig. The communicator must not be null.
KRIG_API void together(const std::shared_ptr<Communicator>& communicator, const std::function<void()>& work);

}  // namespace krig::mpi
