#pragma once

// The whole-matrix operations that every algorithm is written over. There is no outer product and no
// strided vector here, so a call that would need GER cannot be expressed.

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/view.hpp"
#include "kernels/program.hpp"
#include "krig/options.hpp"

namespace krig::detail {

struct Transfer {
  View device;
  View host;  // Doubles, of the same shape
};

// The weights of a contraction: dense_scale × dense + low_rank_scale × U Vᵀ. Either part may be empty.
struct Weights {
  View dense{};
  double dense_scale = 1;
  View u{};
  View v{};
  double low_rank_scale = 1;

  Weights block(Size row, Size col, Size height, Size width) const {
    Weights part = *this;
    if (!dense.empty()) part.dense = dense.block(row, col, height, width);
    if (!u.empty()) {
      part.u = u.row_range(row, height);
      part.v = v.row_range(col, width);
    }
    return part;
  }
};

// `upper` takes the pairs (i, j) of an n × m block with i − j < n − m, and half of each with
// i − j = n − m: the last m columns of a symmetric matrix's triangle. Other weights are not read.
enum class Pairs { all, upper };

// The rows of a Cholesky report, which has one float64 column for each item.
enum CholeskyReport : Size {
  kFailedPivot,     // The first bad row, from 1; 0 for success, and only then do the last two rows count
  kTrace,           // The sum of the reference diagonal
  kLogDeterminant,  // 2 Σ log L_ii
  kSmallestPivot,   // min L_ii²
  kReportRows
};

// Gaussian conditionals of points, each given its own few rows of a pool. All is float64. A row of `pool` or
// `points` holds a point's features, its noise, and C targets. With A = K + noise and T the targets on a
// set, and k its covariances with the point, the weights are b = A⁻¹k, the variance is d = k(x, x) + noise −
// kᵀb, and the innovations are e = the point's targets − Tᵀb.
struct ConditioningSets {
  View pool;
  View points;
  const std::int32_t* members;  // `size` rows of the pool for each point; a short set ends in −1s
  Size size;                    // With the point and the C targets, at most kMostSetRows
  double tolerance;             // As for Backend::cholesky. A bad pivot makes d NaN, and a d below it is 0
  View results;                 // points × (1 + C): d, then e
  View weights{};               // size × points, if wanted
  // The rest ask for the gradient of Σ −½(log d + |e|²/d). A point's share is uᵀ dA v, with u = [−b; 1].
  View sums{};  // (slot_count + 2) × 1 += the slots, the total by the noises, and by the first target's mean
  View adjoints{};  // (size + 1) × points, if wanted: v

  Size targets() const { return results.cols - 1; }
  ConditioningSets range(Size first, Size count) const {
    ConditioningSets part = *this;
    part.points = points.row_range(first, count);
    part.members += first * size;
    part.results = results.row_range(first, count);
    part.weights = weights.col_range(first, count);
    part.adjoints = adjoints.col_range(first, count);
    return part;
  }
};
inline constexpr Size kMostSetRows = 96;

// A device's nominal speed, each second. It follows from the kind of hardware and is never timed, so that the
// choices made from it repeat.
struct Rates {
  double float64;       // Arithmetic operations
  double float32;       // The same
  double float64_gemm;  // Above `float64` where tensor cores take doubles
  double bytes;         // To and from its memory

  double arithmetic(Real real) const { return real == Real::f64 ? float64 : float32; }
  double gemm(Real real) const { return real == Real::f64 ? float64_gemm : float32; }
};

// Operations take effect in the order they are called, from any thread, and may return before they are
// done; only download() waits. Views are in the back end's memory, share one precision and one batch
// size, and are single and not transposed, unless a comment says otherwise. Any size may be 0.
// Sums have a fixed order, so results repeat bit for bit. Failures throw OutOfMemory or DeviceError.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual Device device() const = 0;
  virtual Rates rates() const = 0;
  virtual std::size_t total_memory() const = 0;
  // What could be allocated now, counting what the pool holds idle.
  virtual std::size_t available_memory() const = 0;
  // The most bytes that were allocated at once since the last call of this.
  virtual std::size_t take_peak_memory() = 0;
  // Gives what the pool holds idle back to the system, and returns its bytes. It waits.
  virtual std::size_t release_idle_memory() = 0;

  // Uninitialised and aligned to 64 bytes. Memory may be released while work on it is queued.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory, std::size_t bytes) noexcept = 0;
  // Shares in a cache of that many bytes until drop_cache(), or until an allocation would fail without them.
  // Its owner keeps a weak pointer. A back end that keeps no caches lets go at once.
  virtual void hold_cache(const std::shared_ptr<const void>& /*cache*/, std::size_t /*bytes*/) {}
  virtual void drop_cache(const void* /*cache*/) noexcept {}

  // Converts from or to the host's doubles; between doubles it copies the bits. The host's memory is
  // free again on return. A download waits once for all its transfers.
  virtual void upload(const View& host, const View& device) = 0;
  virtual void download(std::span<const Transfer> transfers) = 0;

  // out = alpha a ∘ b + beta out, batched, computed in double. a and b may be transposed, of any precision,
  // `out` itself, or View{} for ones; a single row, column or item is broadcast. beta = 0 reads no `out`.
  virtual void combine(double alpha, const View& a, const View& b, double beta, const View& out) = 0;
  // out_j = alpha Σ_i a_ij b_ij + beta out_j, summed in double. out: cols × 1, of any precision.
  virtual void column_dots(double alpha, const View& a, const View& b, double beta, const View& out) = 0;
  // c = alpha a b + beta c, batched. a and b may be transposed, and repeated with a stride of 0.
  virtual void gemm(double alpha, const View& a, const View& b, double beta, const View& c) = 0;

  // b ← l⁻¹ b, batched. l is lower triangular with zeros above, and may be transposed. On the CPU, so may b.
  virtual void solve_triangular(const View& l, const View& b) = 0;
  // out = l b, with l as above. out is not b.
  virtual void multiply_triangular(const View& l, const View& b, const View& out) = 0;
  // l ← l⁻¹, with l as above but not transposed. The zeros stay.
  virtual void invert_triangular(const View& l) = 0;
  // a ← its lower Cholesky factor with zeros above, batched; only the lower triangle is read. Row i fails
  // unless L_ii is finite and L_ii² > tolerance × reference_i, whatever the vendor's `info` says.
  // reference: n × batch; report: kReportRows × batch. A failed item is garbage and harms no other.
  virtual void cholesky(const View& a, const View& reference, double tolerance, const View& report) = 0;
  // out = the lower Cholesky factor of l lᵀ + v vᵀ, given p = l⁻¹ v. It applies to the columns of [l v]
  // the rotations (c, s) = (√t_{j−1}, p_j) / √t_j, with t_j = 1 + Σ_{k≤j} p_k². out is not l, and its
  // upper triangle is not written.
  virtual void rank_one_update(const View& l, const View& v, const View& p, const View& out) = 0;
  // a ← the eigenvectors of the symmetric matrix in its lower triangle; values (n × 1) ascend.
  // a must be finite. Waits, and throws NotConverged if the solver fails.
  virtual void symmetric_eigen(const View& a, const View& values) = 0;

  // Below, a (n × feature_count) and b (m × feature_count) hold the features of points.
  // out (n × m) = K(a, b), batched; a and b may be repeated.
  virtual void fill(const Program& kernel, const View& a, const View& b, const View& out) = 0;
  // The lower triangle of out = K(a, a) + diag(noise); the rest is unspecified. noise: n × 1.
  virtual void fill_lower(const Program& kernel, const View& a, const View& noise, const View& out) = 0;
  // out (n × c) = K(a, b) v, for v (m × c), without storing K. v and out may be float64 under float32
  // features: entries and short sums are then float32, and long sums float64.
  virtual void kernel_product(const Program& kernel, const View& a, const View& b, const View& v,
                              const View& out) = 0;
  // slots (slot_count × 1, float64) += the sums over pairs that program.hpp defines.
  virtual void contract_parameters(const Program& kernel, const View& a, const View& b,
                                   const Weights& weights, Pairs pairs, const View& slots) = 0;
  // out_jf (m × feature_count, float64) += Σ_i weights_ij ∂k(a_i, b_j)/∂b_jf, batched, weights included.
  virtual void contract_points(const Program& kernel, const View& a, const View& b, const Weights& weights,
                               const View& out) = 0;
  // Fills, factorises and differentiates each set without storing it. Every factor must be symmetric.
  virtual void condition_sets(const Program& kernel, const ConditioningSets& sets) = 0;

  // Runs independent jobs, which may call this back end: side by side on the CPU, in turn on a GPU.
  // It rethrows the exception of the first job, by number, that threw.
  virtual void for_each(Size count, const std::function<void(Size)>& job) = 0;
  // Runs `work`, which promises that among its operations on batches of `items`, each item reads and writes
  // only its own part of what they write. A GPU can then run a chain of small operations in one launch.
  virtual void item_by_item(Size /*items*/, const std::function<void()>& work) { work(); }
  // Lets a user's code queue work in order with this back end's, and checks its launches.
  // The argument is the cudaStream_t, or null on the CPU.
  virtual void with_stream(const std::function<void(void*)>& launch) = 0;
};

}  // namespace krig::detail
