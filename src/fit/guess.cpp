#include "fit/guess.hpp"

#include "backend/select.hpp"
#include "core/random.hpp"
#include "fit/named_entries.hpp"
#include "kernels/geometry.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

bool carries_variance(const KernelNode& leaf) {
  return leaf.family == Family::scale || leaf.family == Family::constant || leaf.family == Family::coregional;
}
bool has_period(const KernelNode& leaf) {
  return leaf.family == Family::periodic || leaf.family == Family::cosine;
}

bool is_scaled(const NodePtr& node) {
  if (node->family == Family::sum) return std::ranges::all_of(node->children, is_scaled);
  return carries_variance(*node) || std::ranges::any_of(node->children, is_scaled);
}

NodePtr scaled_node(const NodePtr& node) {
  if (is_scaled(node)) return node;
  std::vector<NodePtr> children = node->children;
  if (node->family == Family::sum) {
    std::ranges::transform(children, children.begin(), scaled_node);
    return make_branch(Family::sum, children);
  }
  const auto sum = std::ranges::find(children, Family::sum, &KernelNode::family);
  if (sum == children.end()) return make_branch(Family::product, {make_scale({}), node});
  *sum = scaled_node(*sum);
  return make_branch(Family::product, children);
}

bool is_open(const Value& value, const GuessStyle& style) {
  return !value.is_given() || (style.replaces_given && !value.is_fixed());
}

// `value` with these numbers, or with their average if it is given as one number.
Value guessed(const Value& value, const Vector& numbers, const GuessStyle& style) {
  if (!is_open(value, style)) return value;
  if (value.is_given() && std::ssize(value.numbers()) != numbers.size()) {
    return with_numbers(value, std::vector(value.numbers().size(), numbers.mean()));
  }
  return with_numbers(value, {numbers.begin(), numbers.end()});
}
Value guessed(const Value& value, double number, const GuessStyle& style) {
  return guessed(value, Vector::Constant(1, number), style);
}

}  // namespace

Kernel with_scaled_terms(const Kernel& kernel) { return kernel_of(scaled_node(root_of(kernel))); }

Guesser::Guesser(GP gp, const MatrixRef& x, const MatrixRef& y, std::uint64_t seed, const FitOptions& options)
    : gp_(std::move(gp)),
      x_(x),
      layout_(gp_.kernel(), x.cols()),
      scales_(gp_, layout_, x, y),
      leaves_(leaves_of(gp_.kernel())),
      terms_(terms_of(gp_.kernel())),
      staggers_(leaves_.size(), 0) {
  std::map<std::vector<int>, int> seen;
  for (const std::vector<int>& term : terms_) {
    const bool repeats = std::ranges::any_of(term, [&](int number) { return has_period(*leaves_[number]); });
    // The difference between two fidelities is taken to be far smoother than either.
    constexpr double kDifferenceLength = 10;
    double own = repeats ? 1 : 0;
    for (const int number : term) {
      if (is_fidelity_difference(*leaves_[number])) own = kDifferenceLength;
    }
    for (const int number : term) {
      const KernelNode& leaf = *leaves_[number];
      if (staggers_[number] > 0 || leaf.values.empty() || leaf.spec->parameters[0].role != Role::lengthscale)
        continue;
      staggers_[number] = own > 0 ? own : std::pow(0.15, std::min(seen[layout_.dims_of(leaf)]++, 4));
    }
  }
  find_periods(seed, {});
  // Parameters have their names only once the model is complete.
  if (periods_.empty()) return;
  if (const PeriodRequests requests = period_requests(options); !requests.empty())
    find_periods(seed, requests);
}

Guesser::PeriodRequests Guesser::period_requests(const FitOptions& options) const {
  const Kernel kernel = completed().kernel();
  const Parameters parameters = kernel.parameters();
  PeriodRequests requests;
  std::set<std::string> used;
  std::size_t end = 0;
  for (std::size_t number = 0; const KernelNode* leaf : leaves_of(kernel)) {
    for (const Value& value : leaf->values) end += value.numbers().size();
    for (std::size_t i = has_period(*leaf) ? end - leaf->values.back().numbers().size() : end; i < end; ++i) {
      const Bounds* bounds = entry_for(options.bounds, parameters[i].name, used);
      requests[number].push_back(
          {bounds != nullptr ? *bounds : Bounds(), entry_for(options.priors, parameters[i].name, used)});
    }
    ++number;
  }
  return used.empty() ? PeriodRequests() : requests;
}

void Guesser::find_periods(std::uint64_t seed, const PeriodRequests& requests) {
  periods_.clear();
  std::map<int, Periodogram> spectra;
  for (std::size_t number = 0; number < leaves_.size(); ++number) {
    const KernelNode& leaf = *leaves_[number];
    if (!has_period(leaf) || (leaf.values.back().is_given() && leaf.values.back().is_fixed())) continue;
    for (const int column : layout_.dims_of(leaf)) {
      const bool is_first = !spectra.contains(column);
      if (is_first) {
        std::vector<Index> rows = Random(seed).permutation(x_.rows());
        rows.resize(std::min<Index>(x_.rows(), 2000));
        spectra.try_emplace(column, x_(rows, column), scales_.standardised(rows), spacing_of(x_.col(column)));
      }
      // A mixture of waves needs a slow one for a trend.
      const bool is_mixture = std::ranges::count(leaves_, Family::cosine, &KernelNode::family) > 1;
      const bool takes_trend =
          is_first && is_mixture && leaf.family == Family::cosine && spectra.at(column).has_trend();
      const double slow = 8 * scales_.range(column);
      std::vector<Period>& found = periods_[number];
      const PeriodRequest request =
          requests.empty() ? PeriodRequest()
                           : requests.at(number)[std::min(found.size(), requests.at(number).size() - 1)];
      found.push_back(takes_trend && slow <= request.bounds.upper ? Period{slow, slow}
                                                                  : spectra.at(column).next_period(request));
    }
  }
}

Vector Guesser::lengthscales(std::size_t number, const GuessStyle& style) const {
  const KernelNode& leaf = *leaves_[number];
  const std::vector<int> dims = layout_.dims_of(leaf);
  Vector numbers = std::sqrt(static_cast<double>(dims.size())) *
                   (style.takes_close_spreads ? scales_.close_spread : scales_.spread)(dims);
  if (leaf.radius) {
    Matrix places(3, x_.rows());
    for (Index i = 0; i < x_.rows(); ++i) places.col(i) = SpherePoint(x_(i, dims[0]), x_(i, dims[1])).place;
    const double spread = (places.colwise() - places.rowwise().mean()).norm() / std::sqrt(x_.rows());
    numbers = Vector::Constant(2, *leaf.radius * (spread > 1e-14 ? spread : 1));
  } else if (has_angle(leaf)) {
    // Turned axes belong to no one column.
    auto turned = numbers.head(std::max<Index>(2, std::ssize(leaf.values.back().numbers())));
    turned.setConstant(turned.mean());
  }
  double stagger = staggers_[number];
  for (std::size_t t = 0; t < style.term_factors.size(); ++t) {
    if (std::ranges::count(terms_[t], number) > 0) stagger = style.term_factors[t];
  }
  const double reach = leaf.family == Family::wendland ? 3 : 1;
  return reach * stagger * style.lengthscale_factor * numbers;
}

// A value that is not a variance.
Value Guesser::shape_value(std::size_t number, std::size_t which, const GuessStyle& any_style) const {
  const KernelNode& leaf = *leaves_[number];
  const Value& value = leaf.values[which];
  const GuessStyle style = value.is_fixed() ? GuessStyle() : any_style;
  const ParameterSpec& spec = leaf.spec->parameters[which];
  if (!is_open(value, style)) return value;
  const std::vector<int> dims = layout_.dims_of(leaf);
  const auto count = static_cast<Index>(dims.size());
  Vector numbers = Vector::Ones(spec.may_be_list ? count : 1);
  switch (spec.role) {
    case Role::lengthscale:
      return guessed(value, lengthscales(number, style), style);
    case Role::angle:
      return guessed(value, style.angle, style);
    case Role::period:
      if (value.is_given() && style.keeps_given_periods) return value;
      numbers.resize(value.is_given() && !value.is_list() ? 1 : count);
      for (Index k = 0; k < numbers.size(); ++k) {
        const Period& period = periods_.at(number)[k];
        numbers(k) = style.takes_fundamentals && leaf.family == Family::periodic ? period.fundamental
                                                                                 : period.strongest;
      }
      return guessed(value, numbers, style);
    case Role::offset: {
      double square = 0;
      for (const int column : dims) square += x_.col(column).squaredNorm() / static_cast<double>(x_.rows());
      return guessed(value, square > 0 ? square : 1, style);
    }
    case Role::shape:
      return guessed(value, numbers, style);
    default:
      // Only its author knows the units of a user's parameter.
      return value.is_given() ? value : guessed(value, 1, style);
  }
}

// The usual size of a leaf's k(x, x).
double Guesser::diagonal_size(std::size_t number, const std::vector<Value>& values) const {
  KernelNode leaf = *leaves_[number];
  if (leaf.family == Family::scale || leaf.family == Family::constant) return values[0].numbers()[0];
  if (leaf.family != Family::linear && leaf.family != Family::polynomial && leaf.family != Family::custom &&
      leaf.family != Family::coregional) {
    return 1;
  }
  leaf.values = values;
  leaf.dims = layout_.dims_of(leaf);
  const DeviceKernel kernel(cpu_backend(1), Real::f64,
                            LoweredKernel(kernel_of(make_leaf(leaf)), std::vector<double>(x_.cols())));
  return kernel_diagonal(kernel, kernel.embed(view_of(x_))).mean();
}

// Half of each output's variance is shared. Unequal loadings let the ranks move apart.
void Guesser::guess_coregion(std::size_t number, double share, std::vector<Value>& values,
                             const GuessStyle& style) const {
  const auto outputs = static_cast<Index>(leaves_[number]->settings[0]);
  const auto rank = static_cast<Index>(leaves_[number]->settings[1]);
  const Vector variance = share * scales_.signal;
  Vector loadings(outputs * rank);
  for (Index i = 0; i < loadings.size(); ++i) {
    const Index output = i / rank;
    const auto order = static_cast<double>(i % rank);
    const double pattern =
        order == 0 ? 0.7 : 0.3 * std::cos(order * (2.4 * static_cast<double>(output) + 0.3));
    loadings(i) = pattern * std::sqrt(variance(output));
  }
  values = {guessed(values[0], loadings, style), guessed(values[1], (rank > 0 ? 0.5 : 1) * variance, style)};
}

// The terms share the signal equally. In each, one open variance makes up for the other factors' sizes.
void Guesser::guess_variances(LeafValues& values, const GuessStyle& style) const {
  std::vector<bool> is_settled(leaves_.size());
  for (const std::vector<int>& term : terms_) {
    std::vector<int> open;
    double share = 1 / static_cast<double>(terms_.size());
    for (const int number : term) {
      const bool waits =
          !is_settled[number] && carries_variance(*leaves_[number]) &&
          std::ranges::any_of(values[number], [&](const Value& value) { return is_open(value, style); });
      if (waits) {
        open.insert(leaves_[number]->family == Family::coregional ? open.begin() : open.end(), number);
      } else if (const double size = diagonal_size(number, values[number]); std::isnormal(size) && size > 0) {
        share /= size;
      }
      is_settled[number] = true;
    }
    for (const int number : open) {
      const bool is_first = number == open.front();
      if (leaves_[number]->family == Family::coregional) {
        guess_coregion(number, is_first ? share : 1 / scales_.typical_signal, values[number], style);
      } else {
        values[number][0] = guessed(values[number][0], is_first ? share * scales_.typical_signal : 1, style);
      }
    }
  }
}

Likelihood Guesser::guess_likelihood(const GuessStyle& style) const {
  const Likelihood& given = gp_.likelihood();
  const LikelihoodFamily& family = family_of(given);
  if (given.is_per_row()) return given;
  // Much noise would hide the detail that a short lengthscale is there to find.
  const double share = 0.1 * (given.noise().is_fixed() ? 1 : style.lengthscale_factor);
  const Value noise =
      family.is_discrete() ? Value() : guessed(given.noise(), share * scales_.variance, style);
  return family.first_guess(
      given, {noise, style.replaces_given, x_, layout_.index_column(), scales_.largest_target});
}

Mean Guesser::guess_mean(const GuessStyle& style) const {
  if (gp_.mean().kind() != Mean::Kind::constant) return gp_.mean();
  return with_exposure_of(
      gp_.mean(),
      Mean::constant(guessed(gp_.mean().value(),
                             scales_.centre.head(layout_.has_derivatives() ? 1 : layout_.groups()), style)));
}

GP Guesser::completed(const GuessStyle& style) const {
  LeafValues values;
  for (std::size_t number = 0; number < leaves_.size(); ++number) {
    std::vector<Value>& own = values.emplace_back(leaves_[number]->values);
    for (std::size_t which = 0; !carries_variance(*leaves_[number]) && which < own.size(); ++which) {
      own[which] = shape_value(number, which, style);
    }
  }
  guess_variances(values, style);
  return Access::with_method(
      GP(with_values(gp_.kernel(), [&](std::size_t number, const KernelNode&) { return values[number]; }),
         guess_likelihood(style), guess_mean(style)),
      gp_.requested_method());
}

}  // namespace krig::detail
