#include "distributed/failure.hpp"

#include <mpi.h>

#include "krig/errors.hpp"

namespace krig::mpi {
namespace {

enum Kind : std::int64_t {
  kOther,
  kInvalid,
  kIndefinite,
  kUnconverged,
  kMemory,
  kDevice,
  kFile,
  kUnsupported,
  kCancelled
};

}  // namespace

void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw DeviceError(std::string("MPI failed: ") + text.data());
}

Failure current_failure() {
  const auto failure = [](Kind kind, const char* text, std::int64_t first = 0, std::int64_t second = 0) {
    return Failure{{kind, std::ssize(std::string_view(text)), first, second}, text};
  };
  try {
    throw;
  } catch (const InvalidArgument& error) {
    return failure(kInvalid, error.what());
  } catch (const NotPositiveDefinite& error) {
    return failure(kIndefinite, error.what(), error.item(), error.pivot());
  } catch (const NotConverged& error) {
    return failure(kUnconverged, error.what());
  } catch (const OutOfMemory& error) {
    return failure(kMemory, error.what(), static_cast<std::int64_t>(error.bytes_needed()));
  } catch (const std::bad_alloc&) {
    return failure(kMemory, "out of memory on the host");
  } catch (const DeviceError& error) {
    return failure(kDevice, error.what());
  } catch (const FileError& error) {
    return failure(kFile, error.what());
  } catch (const Unsupported& error) {
    return failure(kUnsupported, error.what());
  } catch (const Cancelled& error) {
    return failure(kCancelled, error.what());
  } catch (const std::exception& error) {
    return failure(kOther, error.what());
  } catch (...) {
    return failure(kOther, "an exception of an unknown type");
  }
}

void throw_failure(const Failure& failure, int rank) {
  const std::string message = "rank " + std::to_string(rank) + ": " + failure.message;
  switch (failure.numbers[0]) {
    case kInvalid:
      throw InvalidArgument(message);
    case kIndefinite:
      throw NotPositiveDefinite(message, failure.numbers[2], failure.numbers[3]);
    case kUnconverged:
      throw NotConverged(message);
    case kMemory:
      throw OutOfMemory(message, failure.numbers[2]);
    case kDevice:
      throw DeviceError(message);
    case kFile:
      throw FileError(message);
    case kUnsupported:
      throw Unsupported(message);
    case kCancelled:
      throw Cancelled(message);
    default:
      throw Error(message);
  }
}

}  // namespace krig::mpi
