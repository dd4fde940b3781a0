#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "krig/export.hpp"

namespace krig {

/// The base of everything krig throws. what() is one line that names the cause.
class KRIG_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A wrong shape, a value that is not finite or out of range, or a kernel that overflows.
class KRIG_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A covariance matrix that cannot be factorised.
class KRIG_API NotPositiveDefinite : public Error {
 public:
  NotPositiveDefinite(const std::string& message, std::int64_t item, std::int64_t pivot)
      : Error(message), item_(item), pivot_(pivot) {}
  /// The matrix's place in its batch, from 0.
  std::int64_t item() const noexcept { return item_; }
  /// The first row, from 0, at which the factorisation broke down.
  std::int64_t pivot() const noexcept { return pivot_; }

 private:
  std::int64_t item_;
  std::int64_t pivot_;
};

/// An iteration that did not reach its tolerance.
class KRIG_API NotConverged : public Error {
 public:
  using Error::Error;
};

/// Too little host or device memory. Existing objects stay valid.
class KRIG_API OutOfMemory : public Error {
 public:
  OutOfMemory(const std::string& message, std::size_t bytes_needed)
      : Error(message), bytes_needed_(bytes_needed) {}
  /// 0 where the size of the failed request is unknown.
  std::size_t bytes_needed() const noexcept { return bytes_needed_; }

 private:
  std::size_t bytes_needed_;
};

/// A GPU that is missing, that this build has no code for, or that reported a failure.
class KRIG_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read, written or trusted.
class KRIG_API FileError : public Error {
 public:
  using Error::Error;
};

/// A request that the model or method in use cannot serve.
class KRIG_API Unsupported : public Error {
 public:
  using Error::Error;
};

/// A search space that has no untried point left.
class KRIG_API Exhausted : public Error {
 public:
  using Error::Error;
};

/// The progress callback returned false.
class KRIG_API Cancelled : public Error {
 public:
  using Error::Error;
};

}  // namespace krig
