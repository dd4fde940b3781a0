#pragma once

#include <memory>
#include <mutex>

#include "backend/device_matrix.hpp"

namespace krig::detail {

// W = L⁻¹, since on a GPU a product with W is several times quicker than a solve with L. It is only a cache:
// it is given up, for good, if it is inaccurate or if its memory is needed. It is thread-safe.
class InverseCache {
 public:
  using Pointer = std::shared_ptr<const DeviceMatrix>;

  // What decides the accuracy of W: trace / least_eigenvalue bounds the condition number of L Lᵀ.
  struct Spectrum {
    double trace;
    double least_eigenvalue;  // A lower bound, such as the least noise; 0 if none is known
    double conditioning() const { return trace / least_eigenvalue; }
  };

  // Null if the back end or the conditioning rules W out.
  static std::unique_ptr<InverseCache> where_useful(Backend& backend, Real real, const Spectrum& spectrum);
  explicit InverseCache(Backend& backend) : backend_(backend) {}
  InverseCache(const InverseCache&) = delete;
  InverseCache& operator=(const InverseCache&) = delete;
  ~InverseCache() { forget(); }

  // Storage of `capacity` rows and columns that starts with W, made on first use; null if it was given up.
  Pointer get(const View& l, Size capacity, const Spectrum& spectrum);
  // Starts from another cache's W, with room for more rows.
  void copy_from(InverseCache& other, const View& l, Size other_capacity, Size capacity,
                 const Spectrum& spectrum);
  // After W has grown. Once the conditioning has outgrown its last check, W is made and checked afresh.
  void review(const Spectrum& spectrum) noexcept;

  // Whether W b needs a step of iterative refinement before it may become part of L.
  static bool needs_refinement(Real real, const Spectrum& spectrum);

 private:
  // Null if there is no room.
  Pointer new_storage(Real real, Size capacity);
  void keep(const Pointer& storage);
  void forget() noexcept;

  Backend& backend_;
  std::mutex mutex_;
  std::weak_ptr<const DeviceMatrix> storage_;  // The back end holds it
  bool was_tried_ = false;
  double checked_conditioning_ = 0;
};

}  // namespace krig::detail
