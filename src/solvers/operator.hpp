#pragma once

#include "backend/device_matrix.hpp"

namespace krig::detail {

// A symmetric positive semi-definite n × n matrix A on a back end, known by its action: all that an
// iterative solver needs. Calls are queued like the back end's, and may come from any thread.
class Operator {
 public:
  virtual ~Operator() = default;

  Backend& backend() const { return *backend_; }
  Real real() const { return real_; }
  Size size() const { return size_; }

  // out (n × c) = A v. out is not v. Both are in real(), unless the operator says otherwise.
  virtual void multiply(const View& v, const View& out) const = 0;
  // out (n × 1) = the diagonal of A.
  virtual void diagonal(const View& out) const = 0;

  DeviceMatrix times(const View& v) const {
    DeviceMatrix result(backend(), v.real, size(), v.cols);
    multiply(v, result);
    return result;
  }

 protected:
  Operator(Backend& backend, Real real, Size size) : backend_(&backend), real_(real), size_(size) {}

 private:
  Backend* backend_;
  Real real_;
  Size size_;
};

}  // namespace krig::detail
