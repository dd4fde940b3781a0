#include "table/table_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/input_layout.hpp"
#include "krig/errors.hpp"
#include "krig/outputs.hpp"
#include "table/column_names.hpp"
#include "table/encoding.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

// Coregionalisation of this rank can express any covariance between up to four outputs.
constexpr Index highest_default_rank = 3;

Kernel for_targets(const Kernel& kernel, Index targets) {
  const auto is_coregional = [](const KernelNode* leaf) { return leaf->family == Family::coregional; };
  if (targets <= 1 || std::ranges::any_of(leaves_of(kernel), is_coregional)) return kernel;
  return kernel * coregional({.outputs = static_cast<int>(targets),
                              .rank = static_cast<int>(std::min(targets - 1, highest_default_rank))});
}

InputLayout table_layout(const Kernel& kernel, Index inputs, Index targets) {
  return {for_targets(kernel, targets), targets > 1 ? inputs + 1 : inputs};
}

bool takes_labels(const KernelNode& leaf) {
  return leaf.family == Family::categorical || leaf.family == Family::coregional;
}

// Its dims, a number for each column, or a user's own formula say which columns it is meant to read.
bool chooses_columns(const KernelNode* leaf) {
  return !leaf->dims.empty() || leaf->family == Family::custom ||
         (leaf->family != Family::coregional && std::ranges::any_of(leaf->values, &Value::is_list));
}

Kernel default_table_kernel(const std::vector<Column>& inputs, bool is_smooth = false) {
  std::vector<int> quantities;
  std::vector<int> categories;
  for (int k = 0; k < std::ssize(inputs); ++k)
    (is_category(inputs[k]) ? categories : quantities).push_back(k);
  const auto of_quantities = [&](const std::vector<int>& dims) {
    return is_smooth ? rbf({.dims = dims}) : matern({.dims = dims});
  };
  if (categories.empty()) return of_quantities({});
  const Kernel same_category = categorical({.dims = categories});
  return quantities.empty() ? same_category : of_quantities(quantities) * same_category;
}

// A category's code is arbitrary, so a distance between codes would depend on the order of the rows.
NodePtr kept_off_categories(const NodePtr& node, const InputLayout& layout, const std::vector<Column>& inputs,
                            std::vector<std::string>& warnings) {
  if (node->spec == nullptr) {
    std::vector<NodePtr> children;
    children.reserve(node->children.size());
    for (const NodePtr& child : node->children)
      children.push_back(kept_off_categories(child, layout, inputs, warnings));
    return make_branch(node->family, children);
  }
  if (takes_labels(*node) || node->family == Family::white) return node;

  KernelNode leaf = *node;
  leaf.dims.clear();
  std::vector<std::string> categories;
  for (const int k : layout.dims_of(*node)) {
    if (k < std::ssize(inputs) && is_category(inputs[k])) {
      categories.push_back(inputs[k].name);
    } else {
      leaf.dims.push_back(k);
    }
  }
  if (categories.empty()) return node;
  if (!chooses_columns(node.get()) && !leaf.dims.empty()) return make_leaf(std::move(leaf));
  warnings.push_back(fmt::format(
      "{} reads the codes of the categories in {} as quantities; give it dims that leave them out",
      leaf.spec->name, quote(categories)));
  return node;
}

}  // namespace

std::vector<bool> label_inputs(const Kernel& kernel, Index inputs, Index targets) {
  const InputLayout layout = table_layout(kernel, inputs, targets);
  std::vector<bool> is_label(layout.columns());
  for (const KernelNode* leaf : leaves_of(kernel)) {
    if (!takes_labels(*leaf)) continue;
    for (const int k : layout.dims_of(*leaf)) is_label[k] = true;
  }
  is_label.resize(inputs);
  return is_label;
}

Kernel lonlat_kernel(const Columns& columns, const std::vector<std::string>& names) {
  std::vector<std::string> inputs(columns.inputs.size());
  std::ranges::transform(columns.inputs, inputs.begin(), &Column::name);
  const std::vector<std::size_t> places = ColumnNames(inputs, "the list of inputs").choose(names);
  if (places.size() != 2 || !columns.inputs[places[0]].encoding.empty() ||
      !columns.inputs[places[1]].encoding.empty())
    throw InvalidArgument(
        "--lonlat needs two inputs that hold degrees: the longitude, and then the latitude");
  std::vector<int> quantities;
  std::vector<int> categories;
  for (int k = 0; k < std::ssize(inputs); ++k) {
    if (std::ranges::count(places, k) == 0)
      (is_category(columns.inputs[k]) ? categories : quantities).push_back(k);
  }
  Kernel kernel = matern({.dims = {places.begin(), places.end()}, .radius = earth_radius});
  if (!quantities.empty()) kernel = kernel * matern({.dims = quantities});
  if (!categories.empty()) kernel = kernel * categorical({.dims = categories});
  return columns.targets.size() > 1 ? kernel : Value() * kernel;
}

void warn_of_wide_longitudes(const Columns& columns, const Matrix& x, std::vector<std::string>& warnings) {
  const auto find = [&](std::initializer_list<std::string_view> keys) {
    return std::ranges::find_if(columns.inputs, [&](const Column& input) {
      return std::ranges::count(keys, loose_key(input.name)) > 0;
    });
  };
  const auto longitude = find({"lon", "long", "lng", "longitude"});
  const auto latitude = find({"lat", "latitude"});
  if (longitude == columns.inputs.end() || latitude == columns.inputs.end()) return;
  const auto degrees = x.col(longitude - columns.inputs.begin());
  if (const double span = degrees.maxCoeff() - degrees.minCoeff(); span > 90 && span <= 360) {
    warnings.push_back(
        fmt::format("{} spans {:.0f} degrees, but is taken as an axis of a plane; for places on the Earth, "
                    "give the kernel a radius (--lonlat {},{})",
                    quote(longitude->name), span, printable(longitude->name), printable(latitude->name)));
  }
}

bool counts_columns(const Kernel& kernel) { return std::ranges::any_of(leaves_of(kernel), chooses_columns); }

Kernel table_kernel(const Columns& columns, const std::optional<Kernel>& given,
                    std::vector<std::string>& warnings, bool are_fidelities) {
  if (are_fidelities) {
    const Kernel each = given ? table_kernel({.inputs = columns.inputs}, given, warnings)
                              : default_table_kernel(columns.inputs, /*is_smooth=*/true);
    return multi_fidelity(static_cast<int>(columns.targets.size()), each);
  }
  const Index inputs = std::ssize(columns.inputs);
  const Index targets = std::ssize(columns.targets);
  if (!given) {
    // coregional() has a variance for each target.
    const Kernel kernel = default_table_kernel(columns.inputs);
    return targets > 1 ? for_targets(kernel, targets) : Value() * kernel;
  }
  const std::vector<bool> is_label = label_inputs(*given, inputs, targets);
  for (Index k = 0; k < inputs; ++k) {
    if (!is_category(columns.inputs[k]) || is_label[k]) continue;
    throw InvalidArgument(
        fmt::format("column {} holds text or categories, so the kernel needs a factor "
                    "categorical(dims=[{}]); or leave it out of the inputs",
                    quote(columns.inputs[k].name), k));
  }
  const InputLayout layout = table_layout(*given, inputs, targets);
  return for_targets(kernel_of(kept_off_categories(root_of(*given), layout, columns.inputs, warnings)),
                     targets);
}

}  // namespace krig::detail
