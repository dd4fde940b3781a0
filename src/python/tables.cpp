#include "frames.hpp"
#include "functions.hpp"
#include "table/categories.hpp"
#include "table/points.hpp"
#include "table/table_kernel.hpp"

namespace krig::python {

using detail::ClassRule;
using detail::Dataset;
using detail::TableUse;

KRIG_NAMED(ClassRule, never, two_of_text, few_of_text, always);

template <>
struct Convert<Dataset> {
  static nb::object write(Dataset data) {
    return nb::make_tuple(python::write(std::move(data.x)), python::write(std::move(data.columns.inputs)),
                          python::write(std::move(data.warnings)));
  }
};

namespace {

Dataset inputs_of(const Frame& x, const Columns& columns, TableUse use,
                  const std::optional<Posterior>& model) {
  return detail::matching_data(x, columns, std::ssize(columns.inputs), 0, use, /*drop_missing=*/false,
                               model ? &*model : nullptr);
}

}  // namespace

void add_tables(Functions& f) {
  f.add("table_training_inputs",
        +[](const Frame& x, const std::optional<Kernel>& kernel, Index targets) {
          return detail::training_inputs(x, kernel, targets);
        },
        {"x", "kernel", "targets"});
  f.add("table_encoded_inputs", +[](const Frame& x) { return detail::encoded_inputs(x); }, {"x"});
  f.add("table_plain_numbers", +[](const Frame& table) { return detail::plain_numbers(table); }, {"table"});
  f.add("table_class_rule", detail::class_rule_for, {"kind"});
  f.add("table_are_numbers",
        +[](const std::vector<std::string>& labels) {
          return !labels.empty() && detail::numbers_of_levels(labels).has_value();
        },
        {"labels"});
  f.add("table_targets",
        +[](const Frame& y, const Columns& columns, ClassRule rule, const std::optional<Posterior>& model) {
          Dataset data = detail::targets_alone(y, columns, rule, model ? &*model : nullptr);
          return std::pair(std::pair(std::move(data.y), std::move(data.columns.classes)),
                           std::move(data.warnings));
        },
        {"y", "columns", "rule", "model"});
  f.add("table_input_places",
        +[](const Frame& x, const Columns& columns) {
          return detail::find_columns(x, columns, std::ssize(columns.inputs), 0, TableUse::predict)
              .input_places;
        },
        {"x", "columns"});
  f.add("table_points",
        +[](const Frame& x, const Columns& columns, const std::optional<Posterior>& model) {
          Dataset data = inputs_of(x, columns, TableUse::predict, model);
          return std::pair(std::move(data.x), std::move(data.warnings));
        },
        {"x", "columns", "model"});
  f.add("table_new_rows",
        +[](const Frame& x, const Columns& columns, const std::optional<Posterior>& model) {
          return inputs_of(x, columns, TableUse::new_inputs, model);
        },
        {"x", "columns", "model"});
  f.add("table_matching_targets",
        +[](const Frame& y, const Columns& columns) { return detail::matching_targets(y, columns); },
        {"y", "columns"});
  f.add("table_box_ends",
        +[](const Frame& ends, const Columns& columns) { return detail::box_ends(ends, columns); },
        {"box", "columns"});
  f.add("table_kernel",
        +[](const Columns& columns, const std::optional<Kernel>& given) {
          std::vector<std::string> warnings;
          const Kernel kernel = detail::table_kernel(columns, given, warnings);
          return std::pair(kernel, warnings);
        },
        {"columns", "kernel"});
  f.add("table_longitude_warnings",
        +[](const Columns& columns, const Matrix& x) {
          std::vector<std::string> warnings;
          detail::warn_of_wide_longitudes(columns, x, warnings);
          return warnings;
        },
        {"columns", "x"});
  f.add("table_with_index_column", detail::with_index_column, {"columns"});
  f.add("table_code_warnings", detail::code_warnings, {"x", "columns", "name"});
  f.add("table_label_warnings", detail::label_warnings, {"x", "kernel"});
  f.add("table_check_same_inputs", detail::check_same_inputs, {"columns", "columns", "name"});
}

}  // namespace krig::python
