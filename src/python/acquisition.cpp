#include "functions.hpp"

namespace krig::python {

void add_acquisition(Functions& f) {
  f.add("log_expected_improvement", log_expected_improvement, {"posterior", "box", "arguments"});
  f.add("upper_confidence_bound", upper_confidence_bound, {"posterior", "box", "arguments"});
  f.add("knowledge_gradient", knowledge_gradient, {"posterior", "box", "arguments"});
  f.add("variance_reduction", variance_reduction, {"posterior", "box", "arguments"});
  f.add("thompson_sampling", thompson_sampling, {"posterior", "box", "arguments"});
  f.add("acquisition_value", &Acquisition::value, {"x", "q"});
  f.add("acquisition_value_with_gradient", &Acquisition::value_with_gradient, {"x", "q"});
  f.add("acquisition_scores_sets", &Acquisition::scores_sets);
  f.add("log_expected_hypervolume_improvement", log_expected_hypervolume_improvement,
        {"objectives", "box", "arguments"});
  f.add("hypervolume", hypervolume, {"values", "reference", "goal"});
  f.add("sobol_indices", sobol_indices, {"posterior", "box", "samples", "seed"});
  f.add("suggest",
        +[](const Acquisition& acquisition, Index count, const SearchOptions& options) {
          return suggest(acquisition, count, options);
        },
        {"acquisition", "count", "options"});
  f.add("paths",
        +[](const Posterior& posterior, Index count, std::uint64_t seed, Index features) {
          return SamplePaths(posterior, count, seed, features);
        },
        {"posterior", "count", "seed", "features"});
  f.add("paths_count", &SamplePaths::count);
  f.add("paths_value", &SamplePaths::value, {"x"});
  f.add("paths_gradient", &SamplePaths::gradient, {"x", "path"});
}

}  // namespace krig::python
