#pragma once

// Tables as numbers. All of these throw InvalidArgument, with the row and column where there are any.

#include <optional>
#include <string>
#include <vector>

#include "krig/columns.hpp"
#include "krig/kernel.hpp"
#include "krig/likelihood.hpp"
#include "krig/matrix.hpp"
#include "krig/mean.hpp"
#include "krig/outputs.hpp"
#include "table/cells.hpp"

namespace krig {
class Posterior;
}

namespace krig::detail {

struct Dataset {
  Matrix x{};
  Matrix y{};  // A column for each target. With several, NaN marks an output that a row lacks
  Vector noise{};
  Columns columns{};
  // Where in the table each row, input and target came from.
  std::vector<std::size_t> rows{};
  std::vector<std::size_t> input_places{};
  std::vector<std::size_t> target_places{};
  std::optional<std::size_t> noise_place{};
  std::vector<std::string> warnings{};
};

// When a single target holds classes.
enum class ClassRule {
  never,
  two_of_text,  // If it is text, which must then have two labels
  few_of_text,  // If it is text with a few labels that repeat
  always
};
// For a likelihood, or for none if that is left to the table.
KRIG_API ClassRule class_rule_for(std::optional<Likelihood::Kind> kind);

// Columns are given by name, or by their place from 1.
struct Selection {
  std::vector<std::string> targets{};  // None: the last column
  std::vector<std::string> inputs{};   // None: all that are left. Text that is named here holds categories
  std::string noise{};
  std::vector<std::string> categorical{};
  std::optional<Kernel> kernel{};  // Text that it takes as labels holds categories
  bool drop_missing = false;
  std::vector<std::string> missing{};  // Codes for a missing value
  bool noise_is_deviation = false;
  ClassRule classes = ClassRule::never;
  std::string exposure{};  // It becomes the last input
};

// Decides each column's role and encoding.
KRIG_API Dataset training_data(const Cells& given, const Selection& selection);
// The same for a table of inputs alone, of a model with that many targets.
KRIG_API Dataset training_inputs(const Cells& table, const std::optional<Kernel>& kernel, Index targets);
// For inputs whose kernel is yet to be chosen, so that all text holds categories.
KRIG_API Dataset encoded_inputs(const Cells& table);

// What a table for an existing model is for.
enum class TableUse {
  predict,     // The inputs
  new_inputs,  // The inputs, whose new categories are added
  score,       // The targets too, and the noise if it is there
  update,      // All of them; new categories are added
};

// Finds a model's columns, and reads no cell. `columns` may be without names, for a model with that many
// inputs and targets made from arrays.
KRIG_API Dataset find_columns(const Cells& table, const Columns& columns, Index inputs, Index targets,
                              TableUse use);
// Finds them and reads them. The rows of `model` help to tell codes for missing values from numbers.
KRIG_API Dataset matching_data(const Cells& table, const Columns& columns, Index inputs, Index targets,
                               TableUse use, bool drop_missing, const Posterior* model = nullptr);

// A table of some of a model's targets, in the model's order and with NaN for the others.
KRIG_API Matrix matching_targets(const Cells& table, const Columns& columns);

// Every column as a target of a model with these columns, or with the classes that it finds if it may.
KRIG_API Dataset targets_alone(const Cells& table, Columns columns, ClassRule rule,
                               const Posterior* model = nullptr);

// Every column as plain numbers, with NaN where one is missing.
KRIG_API Matrix plain_numbers(const Cells& table);

// Names the cell of a target that the likelihood cannot have.
KRIG_API void check_table_targets(const Cells& table, const Dataset& data, Likelihood::Kind kind);

// Likewise of an exposure that is not positive, if the mean has one.
KRIG_API void check_table_exposure(const Cells& table, const Dataset& data, const Mean& mean);

// And of a target that is not, for a transform.
KRIG_API void check_positive_targets(const Cells& table, const Dataset& data);

// Gives every input and target a name.
KRIG_API Columns with_default_names(Columns columns, Index inputs, Index targets);

// The rows as a posterior takes them, several targets being stacked under an index column.
KRIG_API StackedOutputs stacked_rows(const Dataset& data);
// Adds that column, whose levels are the targets.
KRIG_API Columns with_index_column(Columns columns);

}  // namespace krig::detail
