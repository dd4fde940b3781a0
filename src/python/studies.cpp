#include "call.hpp"
#include "frames.hpp"
#include "functions.hpp"
#include "study/outcomes.hpp"
#include "study/study_tables.hpp"

namespace krig::python {

KRIG_RECORD(Variable, name, lower, upper, log, step, integer, values, levels);
KRIG_RECORD(Space, variables, where, candidates);
KRIG_RECORD(StudyOptions, maximize, minimize, require, seed, initial_trials, exact, digits);
KRIG_RECORD(Estimate, mean, lower, upper);
KRIG_NAMED(Trial::State, pending, complete, failed, withdrawn);

// Python's Trial is a mapping, so these pass as tuples.
template <>
struct Convert<Trial> {
  static Trial read(nb::handle object, const char* name) {
    return {.values = python::read<std::map<std::string, double>>(nb::object(object[0]), name),
            .labels = python::read<std::map<std::string, std::string>>(nb::object(object[1]), name),
            .state = python::read<Trial::State>(nb::object(object[3]), name),
            .id = python::read<Index>(nb::object(object[2]), name)};
  }
  static nb::object write(const Trial& own) {
    return nb::make_tuple(python::write(own.values), python::write(own.labels), own.id,
                          python::write(own.outcomes), python::write(own.state), own.candidate,
                          python::write(own.predicted));
  }
};

template <>
struct Convert<AcquisitionFunction> {
  static AcquisitionFunction read(nb::handle function, const char* /*name*/) {
    return [function](const MatrixRef& x, bool /*with_gradient*/) {
      const nb::gil_scoped_acquire gil;
      try {
        const nb::object result = function(python::write(Matrix(x)));
        return python::read<AcquisitionGradient>(result, "the function's result");
      } catch (...) {
        Call::interrupt(std::current_exception());
        throw Cancelled("the function raised an exception");
      }
    };
  }
};

void add_studies(Functions& f) {
  f.add(
      "suggest_over_space",
      +[](const AcquisitionFunction& function, const Space& space, Index count, const SearchOptions& options,
          std::uint64_t seed) { return suggest(function, space, count, options, seed); },
      {"function", "space", "count", "options", "seed"});
  f.add("study",
        +[](const Space& space, const StudyOptions& study_options, const Options& options,
            const std::optional<Frame>& trials, const std::optional<Frame>& candidates,
            const std::vector<std::string>& inputs) {
          std::vector<std::string> warnings;
          Study study = detail::study_from_tables(
              space, study_options, options,
              {trials ? &*trials : nullptr, candidates ? &*candidates : nullptr, inputs}, warnings);
          return std::pair(std::move(study), std::move(warnings));
        },
        {"space", "study", "options", "trials", "candidates", "inputs"});
  f.add("study_inputs",
        +[](const Study& study) {
          std::vector<std::pair<std::string, bool>> inputs;
          for (const Variable& own : study.space().variables) inputs.emplace_back(own.name, own.integer);
          return inputs;
        },
        {"self"});
  f.add("study_outcomes",
        +[](const Study& study) {
          std::vector<std::string> names;
          std::ranges::transform(detail::outcomes_of(study.options()), std::back_inserter(names),
                                 &detail::StudyOutcome::name);
          return names;
        },
        {"self"});
  f.add("study_ask", +[](Study& study, Index count) { return study.ask(count); }, {"self", "count"});
  f.add("study_tell",
        +[](Study& study, const Trial& trial, const std::map<std::string, double>& outcomes) {
          study.tell(trial, outcomes);
        },
        {"self", "trial", "outcomes"});
  f.add("study_withdraw", +[](Study& study, const Trial& trial) { study.withdraw(trial); },
        {"self", "trial"});
  f.add("study_add",
        +[](Study& study, Trial trial, const std::map<std::string, double>& outcomes) {
          trial.outcomes = outcomes;
          study.add(trial);
        },
        {"self", "trial", "outcomes"});
  f.add("study_trials", &Study::trials);
  f.add("study_best", &Study::best);
  f.add("study_pareto_front", &Study::pareto_front);
  f.add("study_is_exhausted", &Study::is_exhausted);
  f.add("study_to_json", &Study::to_json);
  f.add("study_from_json",
        +[](const std::string& text, const Options& options) { return Study::from_json(text, options); },
        {"text", "options"});
  f.add("study_save", +[](const Study& study, const Bytes& path) { study.save(path.content); },
        {"self", "path"});
  f.add("study_load",
        +[](const Bytes& path, const Options& options) { return Study::load(path.content, options); },
        {"path", "options"});
}

}  // namespace krig::python
