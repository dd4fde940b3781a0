#include "study/study_tables.hpp"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "study/outcomes.hpp"
#include "study/space.hpp"
#include "table/column_names.hpp"
#include "table/column_reader.hpp"
#include "table/encoding.hpp"
#include "table/missing_codes.hpp"
#include "table/rows.hpp"

namespace krig::detail {
namespace {

bool is_left_to_tables(const Variable& variable) {
  return std::isnan(variable.lower) && std::isnan(variable.upper) && variable.values.empty() &&
         variable.levels.empty();
}

bool says_failed(const Cells& table, std::size_t row, std::size_t j) {
  return !has_values(table.type(j)) && words_key(table.cell(row, j)) == "failed";
}

// The columns that hold something, and are neither a variable, an outcome nor a prediction of one.
std::vector<std::size_t> spare_columns(const Cells& table, const Space& space,
                                       const std::vector<StudyOutcome>& outcomes) {
  const ColumnNames names(table.names(), table.source());
  std::set<std::optional<std::size_t>> used;
  for (const Variable& variable : space.variables) used.insert(names.find(variable.name));
  for (const StudyOutcome& outcome : outcomes) {
    used.insert(names.find(outcome.name));
    for (const std::string_view suffix : kEstimateSuffixes)
      used.insert(names.find(outcome.name + std::string(suffix)));
  }
  std::vector<std::size_t> spare;
  for (std::size_t j = table.has_index() ? 1 : 0; j < table.columns(); ++j) {
    if (!used.contains(j) && !is_blank_column(table, j)) spare.push_back(j);
  }
  return spare;
}

// Text that does not repeat, or a column that is called an identifier.
bool names_rows(const Cells& table, std::size_t j) {
  const std::string name = words_key(table.names()[j]);
  const std::set<std::string> usual{"#", "experiment", "id", "index", "row", "run", "sample", "trial"};
  return usual.contains(name) || name.ends_with(" id") ||
         (kind_of_column(table, j) == CellKind::text && !has_few_levels(table, j));
}

// Unless inputs are named, they are the columns that do not name the rows.
void add_variables(Space& space, const Cells& table, const StudyTables& tables,
                   const std::vector<StudyOutcome>& outcomes, std::vector<std::string>& warnings) {
  const std::vector<std::size_t> spare = spare_columns(table, space, outcomes);
  const std::vector<std::size_t> named = ColumnNames(table.names(), table.source()).choose(tables.inputs);
  const bool is_open = space.variables.empty() && named.empty();
  const bool has_only_names = std::ranges::all_of(spare, [&](std::size_t j) { return names_rows(table, j); });
  std::vector<std::string> unused;
  for (const std::size_t j : spare) {
    if (is_open ? has_only_names || !names_rows(table, j) : std::ranges::count(named, j) > 0) {
      space.variables.push_back({.name = table.names()[j]});
    } else if (tables.candidates != nullptr && named.empty() && !names_rows(table, j)) {
      unused.push_back(table.names()[j]);
    }
  }
  if (!unused.empty())
    warnings.push_back(table.source() + ": " + quote(unused) +
                       " ignored; name them among the inputs (inputs, --inputs) to model them");
}

// A spreadsheet rounds the candidates that are pasted into it, so a row within a thousandth of one is that
// one.
void snap_to_candidates(const Space& space, Matrix& x) {
  if (space.candidates.size() == 0) return;
  Vector reach = 1e-3 * (space.candidates.colwise().maxCoeff() - space.candidates.colwise().minCoeff());
  for (Index k = 0; k < reach.size(); ++k)
    reach(k) = space.variables[k].levels.empty() && !space.variables[k].integer ? std::max(reach(k), 1e-300)
                                                                                : 1e-300;
  for (Index i = 0; i < x.rows(); ++i) {
    const Vector row = x.row(i);
    double least = 1;
    for (Index c = 0; c < space.candidates.rows() && least > 0; ++c) {
      double gap = 0;
      for (Index k = 0; k < row.size() && gap < least; ++k)
        gap = std::max(gap, std::abs(space.candidates(c, k) - row(k)) / reach(k));
      if (gap < least) least = gap, x.row(i) = space.candidates.row(c);
    }
  }
}

void warn_of_rows_outside(const Cells& table, const Space& space, const Matrix& x,
                          std::vector<std::string>& warnings) {
  // Measured fractions need not sum exactly.
  constexpr double kLeeway = 0.01;
  if (space.candidates.size() > 0) return;
  const Domain domain = domain_of(space);
  Index count = 0;
  for (Index i = 0; i < x.rows(); ++i)
    count += domain.contains(x, i) && domain.polytope().holds(x.row(i), kLeeway) ? 0 : 1;
  if (count > 0)
    warnings.push_back(
        fmt::format("{}: {} of the {} rows lie outside the bounds or constraints; they still inform the "
                    "models, and may be the best",
                    table.source(), count, x.rows()));
}

// The variables' columns. Labels that a variable lacks become its levels if it has none, and else its other
// levels.
Dataset read_inputs(const Cells& table, Space& space, const StudyTables& tables,
                    std::vector<std::string>& warnings) {
  const ColumnNames names(table.names(), table.source());
  Columns columns{.missing = tables.missing};
  for (const Variable& variable : space.variables) {
    Column& column = columns.inputs.emplace_back(Column{.name = variable.name, .levels = variable.levels});
    column.levels.insert(column.levels.end(), variable.other_levels.begin(), variable.other_levels.end());
    const std::size_t j = names.require(variable.name);
    if (is_left_to_tables(variable) && kind_of_column(table, j) == CellKind::text) {
      std::vector<std::size_t> rows;
      for (std::size_t row = 0; row < table.rows(); ++row) {
        if (!table.lacks_label(row, j)) rows.push_back(row);
      }
      column.levels = levels_of(table, rows, j, warnings);
    }
    if (!column.levels.empty()) column.encoding = category_encoding;
  }
  Dataset data =
      matching_data(table, columns, std::ssize(columns.inputs), 0, TableUse::new_inputs, tables.drop_missing);
  warnings.insert(warnings.end(), data.warnings.begin(), data.warnings.end());
  for (Index k = 0; k < data.x.cols(); ++k) {
    Variable& variable = space.variables[k];
    const std::vector<std::string>& all = data.columns.inputs[k].levels;
    if (variable.levels.empty()) variable.levels = all;
    variable.other_levels.assign(all.begin() + std::ssize(variable.levels), all.end());
    if (Index row = 0; variable.log && data.x.rows() > 0 && data.x.col(k).minCoeff(&row) <= 0)
      throw table.problem(data.rows[row], data.input_places[k],
                          "must be above 0, since the input is log-scaled");
  }
  return data;
}

std::vector<Trial> pending_trials(const Dataset& data) {
  std::vector<Trial> trials(data.rows.size());
  for (Index i = 0; i < data.x.rows(); ++i) {
    for (Index k = 0; k < data.x.cols(); ++k) {
      const Column& column = data.columns.inputs[k];
      if (is_category(column)) {
        trials[i].labels[column.name] = value_text(data.x(i, k), column);
      } else {
        trials[i].values[column.name] = data.x(i, k);
      }
    }
  }
  return trials;
}

// A trial that has not failed gets all of its outcomes or none. `missing` includes the words for failure.
void read_outcomes(const Cells& table, const Dataset& data, const std::set<std::string>& missing,
                   const std::vector<StudyOutcome>& outcomes, std::vector<Trial>& trials,
                   std::vector<std::string>& warnings) {
  const WithMissingCodes cells(table, {missing.begin(), missing.end()});
  ColumnReader reader(cells, data.rows, warnings, mark_named(data.columns.decimal_mark));
  const ColumnNames names(table.names(), table.source());
  std::set<std::size_t> taken(data.input_places.begin(), data.input_places.end());
  std::set<std::size_t> unclear;
  for (const StudyOutcome& outcome : outcomes) {
    const std::size_t j = names.require(outcome.name);
    if (!taken.insert(j).second)
      throw InvalidArgument(
          fmt::format("{}: column {} is given more than one role, or is spelled in two ways", table.source(),
                      quote(table.names()[j])));
    const std::vector<double> values = reader.numbers(j);
    warn_of_likely_codes(
        cells, data.rows, j, values, [] { return std::vector<double>(); }, warnings);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isnan(values[i])) {
        trials[i].outcomes[outcome.name] = values[i];
      } else if (trials[i].state == Trial::State::pending && !trim(table.cell(data.rows[i], j)).empty()) {
        unclear.insert(i);
      }
    }
  }
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (trials[i].state == Trial::State::failed || trials[i].outcomes.size() == outcomes.size()) continue;
    if (!std::exchange(trials[i].outcomes, {}).empty()) unclear.insert(i);
  }
  if (!unclear.empty()) {
    warnings.push_back(fmt::format(
        "{}: {} row(s) lack some of the outcomes, and count as pending; write failed for a run that failed",
        table.source(), unclear.size()));
  }
}

void bound_by_data(Space& space, const Matrix& x, std::vector<std::string>& warnings) {
  std::vector<std::string> unbounded;
  for (Index k = 0; k < x.cols(); ++k) {
    Variable& variable = space.variables[k];
    if (!is_left_to_tables(variable)) continue;
    variable.lower = x.col(k).minCoeff();
    variable.upper = x.col(k).maxCoeff();
    unbounded.push_back(variable.name);
  }
  if (!unbounded.empty())
    warnings.push_back("no bounds for " + quote(unbounded) + ", so the range of the data is searched");
}

std::vector<Trial> read_trials(const Cells& table, Space& space, const StudyTables& tables,
                               const std::vector<StudyOutcome>& outcomes,
                               std::vector<std::string>& warnings) {
  Dataset data = read_inputs(table, space, tables, warnings);
  snap_to_candidates(space, data.x);
  std::vector<Trial> trials = pending_trials(data);
  std::set<std::string> missing(tables.missing.begin(), tables.missing.end());
  std::set<std::size_t> states;  // The columns that say "failed"
  for (std::size_t i = 0; i < trials.size(); ++i) {
    for (std::size_t j = 0; j < table.columns(); ++j) {
      if (std::ranges::count(data.input_places, j) > 0 || !says_failed(table, data.rows[i], j)) continue;
      trials[i].state = Trial::State::failed;
      missing.emplace(table.cell(data.rows[i], j));
      states.insert(j);
    }
  }
  read_outcomes(table, data, missing, outcomes, trials, warnings);

  std::vector<std::string> ignored;
  for (const std::size_t j : spare_columns(table, space, outcomes)) {
    const bool names_candidates =
        tables.candidates != nullptr && std::ranges::count(tables.candidates->names(), table.names()[j]) > 0;
    if (!states.contains(j) && !names_candidates && tables.inputs.empty())
      ignored.push_back(table.names()[j]);
  }
  if (!ignored.empty())
    warnings.push_back(table.source() + ": " + quote(ignored) +
                       " ignored, as no input or outcome of the study");

  if (tables.candidates == nullptr && data.x.rows() > 0) bound_by_data(space, data.x, warnings);
  warn_of_rows_outside(table, space, data.x, warnings);
  return trials;
}

}  // namespace

Study study_from_tables(Space space, const StudyOptions& study_options, const Options& options,
                        const StudyTables& tables, std::vector<std::string>& warnings) {
  const std::vector<StudyOutcome> outcomes = outcomes_of(study_options);
  if (const Cells* table = tables.candidates != nullptr ? tables.candidates : tables.trials)
    add_variables(space, *table, tables, outcomes, warnings);
  if (space.variables.empty())
    throw InvalidArgument(
        "a study needs inputs: give their bounds (space, --bounds), or some candidates (--candidates)");
  std::vector<std::string> names;
  std::ranges::transform(space.variables, std::back_inserter(names), &Variable::name);
  for (const std::size_t k : ColumnNames(names, "the list of inputs").choose(tables.integers))
    space.variables[k].integer = true;

  if (tables.candidates != nullptr) {
    require_rows(*tables.candidates);
    // A candidate keeps its row's number, so none may be dropped.
    space.candidates = read_inputs(*tables.candidates, space, {.missing = tables.missing}, warnings).x;
    for (Index k = 0; k < space.candidates.cols(); ++k) {
      const auto column = space.candidates.col(k).array();
      if (is_left_to_tables(space.variables[k]) && (column == column.round() && column.abs() < 1e15).all())
        space.variables[k].integer = true;
    }
  }
  const std::vector<Trial> trials = tables.trials != nullptr
                                        ? read_trials(*tables.trials, space, tables, outcomes, warnings)
                                        : std::vector<Trial>();
  Study study(std::move(space), study_options, options);
  for (const Trial& trial : trials) study.add(trial);
  return study;
}

}  // namespace krig::detail
