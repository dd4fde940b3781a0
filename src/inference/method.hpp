#pragma once

// A method of inference, and the choice among several. methods/table.cpp lists krig's own.

#include <span>
#include <string_view>

#include "backend/tuning.hpp"
#include "inference/latent_posterior.hpp"
#include "inference/objective.hpp"

namespace krig::detail {

// All that the rest of the library may know of a method.
struct MethodTraits {
  Method method;  // These two are reported in the summary
  Solver solver;
  bool is_exact = false;
  bool allows_trend = false;                // A mean whose coefficients are integrated out
  bool fits_all_rows = false;               // A step of a fit is cheap however many rows there are
  bool stores_dense_factor = false;         // Of n × n numbers, so that a step costs n³
  bool is_iterative = false;                // A step costs n², and is shared among MPI ranks
  bool needs_structure = false;             // In the rows, which a subset or an update may lose
  bool has_own_parameters = false;          // A fit adds them once the others are near their optimum
  bool summarises_rows = false;             // Its posteriors have with_rows()
  bool is_filter = false;                   // Along one input, so that it can follow a stream
  std::string_view why_float64 = {};        // Empty if it can run in float32
  bool steps_are_linear = false;            // In n, and subsets of the rows have much the same optimum
  bool approximates_leave_one_out = false;  // Though it is not exact
  bool saves_weights = false;               // Conditioning is slow, and its posteriors have mean_weights()
  int factorisations = 1;                   // About how many it takes to condition, for estimates of time
  bool takes_minibatches = false;           // In a fit
};

// What a method is chosen for. To `restore` is to condition with a saved solve at hand.
enum class Purpose { condition, restore, fit };

// Methods have no state, and may be called from any thread.
class InferenceMethod {
 public:
  virtual ~InferenceMethod() = default;

  virtual MethodTraits traits() const = 0;
  // Whether the model asks for this kind of inference.
  virtual bool is_asked_by(const GP& /*gp*/) const { return true; }
  // Why Solver::automatic should take it rather than a later entry of the table; empty if it should not.
  virtual std::string why_preferred(const Problem& /*problem*/, Purpose /*purpose*/) const {
    return "it is the method's only solver";
  }
  // Why the model must be bound to the CPU, if this method will be chosen and runs only there; or empty.
  virtual std::string why_cpu(const GP& /*gp*/, const LoweredKernel& /*kernel*/, Size /*rows*/,
                              const Options& /*options*/, Purpose /*purpose*/) const {
    return {};
  }
  // What a fit that ended at the problem's parameters should warn of; or empty.
  virtual std::string fit_warning(const Problem& /*problem*/) const { return {}; }
  // For a filter, how many states it has at the problem's parameters.
  virtual Size states(const Problem& /*problem*/) const { return 0; }
  // `work`, with what the cost model must know of the method.
  virtual Workload workload(const GP& /*gp*/, Workload work, bool /*is_prediction*/) const { return work; }

  // `plain`, whose parameters are all given, with the method's own as `asked` has them, or chosen from x.
  virtual GP with_own_parameters(const GP& /*asked*/, const GP& plain, const MatrixRef& /*x*/,
                                 const Options& /*options*/) const {
    return plain;
  }
  // Such a model for some of its rows.
  virtual GP for_subset(const GP& gp) const { return gp; }
  // Those of such a model as a block, once they are checked; null if it has none.
  virtual std::shared_ptr<MethodParameters> own_parameters(const GP& /*gp*/,
                                                           const BoundModel& /*model*/) const {
    return nullptr;
  }

  // It starts from summary.jitter, and adds its jitter, warnings and convergence to the summary. `saved` is
  // empty, or LatentPosterior::saved_solve() from a file, which it must check before use.
  virtual LatentPtr condition(const Problem& problem, const Vector& saved, Summary& summary) const = 0;
  virtual EvidencePtr marginal_likelihood(const Problem& problem) const = 0;
  // What a fit takes its steps on, which may be an estimate from so many rows at a time.
  virtual EvidencePtr steps_of_fit(const Problem& problem, Size /*batch_size*/) const {
    return marginal_likelihood(problem);
  }
  // Null if it has none.
  virtual EvidencePtr leave_one_out_objective(const Problem& /*problem*/) const { return nullptr; }
};

// The entries of a table that serve one model: the first that the model asks for, and the other solvers of
// the same Method. The table must outlive it.
class MethodChoice {
 public:
  using Table = std::span<const InferenceMethod* const>;
  MethodChoice(Table table, const GP& gp);

  Table table() const { return table_; }
  // For what does not depend on the solver.
  const InferenceMethod& first() const { return *first_; }
  // These throw Unsupported if the problem's mean, or the solver that it asks for, cannot be served.
  const InferenceMethod& choose(const Problem& problem, Purpose purpose, std::string* reason = nullptr) const;
  EvidencePtr objective(const Problem& problem, const FitOptions& options) const;

  // `gp`, with every parameter given, on checked data, and on the device and in the precision that suit it.
  // The summary gets those, and their warnings.
  std::shared_ptr<Problem> make_problem(const GP& gp, Matrix x, Vector y, const Options& options,
                                        Purpose purpose, Summary& summary) const;

 private:
  bool serves(const InferenceMethod& method) const {
    return method.traits().method == first_->traits().method &&
           method.traits().has_own_parameters == first_->traits().has_own_parameters;
  }

  Table table_;
  const InferenceMethod* first_;
};

}  // namespace krig::detail
