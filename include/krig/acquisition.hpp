#pragma once

// Bayesian optimisation and active learning. docs/bayesian-optimisation.md has the formulas.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "krig/export.hpp"
#include "krig/matrix.hpp"
#include "krig/options.hpp"
#include "krig/posterior.hpp"
#include "krig/prior.hpp"

namespace krig {

namespace detail {
struct Access;
class Criterion;
class Paths;
}  // namespace detail

enum class Goal { maximize, minimize };

/// Where to search, in the data's units. lower = upper holds an input, and must hold an index column
/// (except for variance_reduction).
struct Box {
  Vector lower{};  ///< d × 1
  Vector upper{};  ///< d × 1
  /// The columns, from 0, that take whole numbers. Categories and an index column do too, except that a
  /// category whose labels are sparse in the box, as 16, 32 and 64 are, takes only those unless it is listed.
  std::vector<int> integers{};
};

/// Asks that another model's latent function of the same inputs lie within bounds.
struct Constraint {
  Posterior posterior;
  Bounds bounds{};
  int output = 0;  ///< If that model has several
};

/// One of several objectives: a model's latent function, taken as independent of the others.
struct ObjectiveModel {
  Posterior posterior;
  Goal goal = Goal::maximize;
  std::optional<double>
      reference{};  ///< The worst value that is of any use. Left out, a little past the front
  int output = 0;   ///< If that model has several
};

struct AcquisitionGradient {
  Vector value;     ///< b × 1
  Matrix gradient;  ///< (b·q) × d: each set's value by its own points
};

/// The worth of experiments, larger being better whatever the goal. Immutable, cheap to copy and safe to
/// share between threads. It computes on its posterior's device, in its precision.
///
/// x is (b·q) × d: b sets of q points, stacked by rows. Methods throw as Posterior's do, and Unsupported
/// for q > 1 unless scores_sets().
class KRIG_API Acquisition {
 public:
  /// b × 1.
  Vector value(const MatrixRef& x, Index q = 1) const;
  AcquisitionGradient value_with_gradient(const MatrixRef& x, Index q = 1) const;
  /// True for expected improvement without constraints, the knowledge gradient and variance reduction.
  bool scores_sets() const;

 private:
  friend struct detail::Access;
  explicit Acquisition(std::shared_ptr<const detail::Criterion> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::Criterion> state_;
};

// In each of these, `pending` (p × d) holds experiments that are under way, whose results are not yet
// known, and `seed` decides every random choice, those of suggest() included.

struct ExpectedImprovementArguments {
  Goal goal = Goal::maximize;
  /// The value to beat. Left out, it is the best posterior mean at the training inputs, each moved to the
  /// nearest point of the box, among those where the constraints are expected to hold.
  std::optional<double> best{};
  std::vector<Constraint> constraints{};
  Matrix pending{};
  Index samples = 128;  ///< Of the function at pending points and within a set
  std::uint64_t seed = 0;
};
struct ConfidenceBoundArguments {
  Goal goal = Goal::maximize;
  double deviations = 2;
  Matrix pending{};
  std::uint64_t seed = 0;
};
struct KnowledgeGradientArguments {
  Goal goal = Goal::maximize;
  Matrix pending{};
  Index samples = 32;  ///< Of the experiments' results; at least 2
  std::uint64_t seed = 0;
  /// The cost of an experiment at each fidelity, which is an output of the model. The box's index column may
  /// then vary, and the value is the gain at its highest fidelity for each unit of cost.
  Vector costs{};
};
struct HypervolumeArguments {
  std::vector<Constraint> constraints{};
  Matrix pending{};
  Index samples = 64;  ///< Of the functions at the observed and pending points
  std::uint64_t seed = 0;
};
struct VarianceReductionArguments {
  Matrix points{};   ///< m × d: where the variance matters. Left out, 256 points that fill the box
  Vector weights{};  ///< m × 1, not negative. Left out, each is 1 / m
  Matrix pending{};
  std::uint64_t seed = 0;
};
struct ThompsonArguments {
  Goal goal = Goal::maximize;
  Matrix pending{};
  Index features = 1024;  ///< As for SamplePaths
  std::uint64_t seed = 0;
};

// These throw InvalidArgument, naming the argument, and otherwise as Posterior's methods do.

/// The logarithm of the expected amount by which the best point of a set beats `best` and every pending
/// point, counting a point only where the constraints hold.
KRIG_API Acquisition log_expected_improvement(const Posterior& posterior, const Box& box,
                                              const ExpectedImprovementArguments& arguments = {});
/// The logarithm of the expected growth of the volume that the feasible rows and pending points dominate, for
/// 1 to 16 objectives. It allows for noise, and with one objective is noisy expected improvement. Past three
/// it is a lower bound from random scalarisations. The rows, the box and x are those of the first objective's
/// model.
KRIG_API Acquisition log_expected_hypervolume_improvement(const std::vector<ObjectiveModel>& objectives,
                                                          const Box& box,
                                                          const HypervolumeArguments& arguments = {});
/// ±mean + deviations × standard deviation, with the function taken as known at pending points.
KRIG_API Acquisition upper_confidence_bound(const Posterior& posterior, const Box& box,
                                            const ConfidenceBoundArguments& arguments = {});
/// The expected gain in the best posterior mean over the box from observing a set and the pending points.
/// Throws Unsupported unless the noise is Gaussian.
KRIG_API Acquisition knowledge_gradient(const Posterior& posterior, const Box& box,
                                        const KnowledgeGradientArguments& arguments = {});
/// The fall in the weighted sum of latent variances from observing a set after the pending points.
/// Throws Unsupported unless the noise is Gaussian.
KRIG_API Acquisition variance_reduction(const Posterior& posterior, const Box& box,
                                        const VarianceReductionArguments& arguments = {});
/// ± one function drawn from the posterior, and a new one for each point of a batch. Throws as SamplePaths.
KRIG_API Acquisition thompson_sampling(const Posterior& posterior, const Box& box,
                                       const ThompsonArguments& arguments = {});

struct SearchOptions {
  Index raw_samples = 1024;   ///< The points that are scored to choose the starts
  Index starts = 16;          ///< They climb side by side, each step being one batch
  int max_evaluations = 200;  ///< For each climb
  ProgressCallback progress{};
};

struct Suggestion {
  /// count × d, in the box, and distinct from each other, from the pending points and from noise-free rows.
  Matrix x;
  /// count × 1: the acquisition's value at each row, with the rows before it pending.
  Vector value;
  std::vector<std::string> warnings{};  ///< Of labels that the data do not have
};

/// The next `count` experiments, at most 4,096. Throws InvalidArgument, also if the box has too few distinct
/// points; Cancelled; and otherwise as Posterior's methods do.
KRIG_API Suggestion suggest(const Acquisition& acquisition, Index count = 1,
                            const SearchOptions& options = {});

/// The volume between a reference point (m × 1) and what the rows of `values` (n × m) dominate. It is exact,
/// and takes up to O(nᵐ). Throws InvalidArgument.
KRIG_API double hypervolume(const MatrixRef& values, const MatrixRef& reference, Goal goal = Goal::maximize);

/// Shares of the variance of the posterior mean over a box, d × 1 each.
struct SobolIndices {
  Vector first_order;  ///< What each input explains alone
  Vector total;        ///< The same with all its interactions
};
/// Estimates them from (d + 2) × samples means, with the inputs independent and uniform. Throws as an
/// acquisition.
KRIG_API SobolIndices sobol_indices(const Posterior& posterior, const Box& box, Index samples = 8192,
                                    std::uint64_t seed = 0);

/// Functions drawn from a posterior, which can be evaluated anywhere in O(n + features) a point. Immutable,
/// cheap to copy and safe to share between threads. Methods throw as Posterior's do.
class KRIG_API SamplePaths {
 public:
  /// Each path has its own `features` random features for each term of the kernel. Throws Unsupported for
  /// a Wendland kernel, a user's kernel, or a polynomial of high degree.
  explicit SamplePaths(const Posterior& posterior, Index count = 1, std::uint64_t seed = 0,
                       Index features = 1024);

  Index count() const;
  /// m × count, for x of m × d.
  Matrix value(const MatrixRef& x) const;
  /// m × d: the slope of one path at each row of x.
  Matrix gradient(const MatrixRef& x, Index path = 0) const;

 private:
  std::shared_ptr<const detail::Paths> state_;
};

}  // namespace krig
