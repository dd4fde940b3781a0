// Builds a LoweredKernel from a kernel tree.

#include "kernels/lowering.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "kernels/geometry.hpp"
#include "kernels/matern_table.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

class Lowering {
 public:
  explicit Lowering(LoweredKernel& out) : out_(out) {
    for (const KernelNode* node : leaves_of(out.kernel_)) leaves_.push_back(lower_leaf(*node));
    if (out.features_.empty()) add_feature({Feature::Kind::one}, {});
    const auto terms = terms_of(out.kernel_);
    out.parts_.emplace_back();
    for (const bool with_custom : {false, true}) {
      for (std::size_t t = 0; t < terms.size(); ++t) {
        if (custom_factors(terms[t]).empty() != with_custom) add_term(terms[t], t);
      }
    }
    number_slots();
  }

 private:
  using Source = LoweredKernel::FeatureSource;
  struct SourcedFactor {
    Factor factor;
    int shape = -1;
  };
  // A leaf is a sum of these; only one with derivatives needs more than one.
  struct Product {
    double constant = 1;
    std::vector<SourcedFactor> factors{};
  };
  struct Leaf {
    const KernelNode* node;
    std::vector<int> dims;
    std::vector<int> first_parameter{};  // Of each of its values
    std::vector<Product> products{};
    int first_feature = 0;

    // The parameter of a value for the k-th of its columns.
    int parameter(int value, std::size_t k) const {
      return first_parameter[value] + (node->values[value].is_list() ? static_cast<int>(k) : 0);
    }
  };

  int next_feature() const { return static_cast<int>(out_.features_.size()); }
  void add_feature(const Feature& feature, const Source& source) {
    out_.features_.push_back(feature);
    out_.feature_sources_.push_back(source);
  }
  SourcedFactor factor_since(int first, Profile profile) const {
    return {{profile, first, next_feature() - first, first, -1, 0, 0, 0}};
  }

  Leaf lower_leaf(const KernelNode& node) {
    Leaf leaf{&node, out_.layout_.dims_of(node)};
    for (std::size_t i = 0; i < node.values.size(); ++i) {
      const Value& value = node.values[i];
      if (node.family != Family::coregional && node.spec->parameters[i].role != Role::angle &&
          value.is_list() && value.numbers().size() != leaf.dims.size()) {
        throw InvalidArgument(fmt::format("{}.{} has {} numbers, but the kernel reads {} column{}",
                                          node.spec->name, node.spec->parameters[i].name,
                                          value.numbers().size(), leaf.dims.size(),
                                          leaf.dims.size() == 1 ? "" : "s"));
      }
      leaf.first_parameter.push_back(static_cast<int>(out_.values_.size()));
      out_.values_.insert(out_.values_.end(), value.numbers().begin(), value.numbers().end());
    }
    leaf.first_feature = next_feature();
    leaf.products = {{1, factors_of(leaf)}};
    if (node.derivative) leaf.products = with_derivatives(leaf, leaf.products[0].factors[0]);
    return leaf;
  }

  std::vector<SourcedFactor> factors_of(const Leaf& leaf) {
    const KernelNode& node = *leaf.node;
    switch (node.family) {
      case Family::rbf:
        return {radial(leaf, Profile::rbf, std::sqrt(0.5))};
      case Family::matern:
        return {matern_factor(leaf)};
      case Family::rq:
        return {radial(leaf, Profile::rq, std::sqrt(0.5), leaf.first_parameter[1])};
      case Family::wendland: {
        SourcedFactor result = radial(leaf, Profile::wendland, 1);
        result.factor.shape = node.settings[0];
        result.factor.integer =
            static_cast<int>(leaf.dims.size() / 2) + 2 * static_cast<int>(node.settings[0]) + 1;
        return {result};
      }
      case Family::periodic:
        return {circles(leaf, Profile::rbf, 0, leaf.dims.size())};
      case Family::linear:
      case Family::polynomial: {
        SourcedFactor result = raw_columns(leaf, Profile::power, 0, leaf.dims.size());
        result.factor.integer = node.family == Family::linear ? 1 : static_cast<int>(node.settings[0]);
        if (node.family == Family::polynomial) result.shape = leaf.first_parameter[0];
        return {result};
      }
      case Family::white:
        return {raw_columns(leaf, Profile::overlap, 0, leaf.dims.size())};
      case Family::cosine:
      case Family::categorical:
        return one_for_each_column(leaf);
      case Family::coregional:
        return {coregion(leaf)};
      case Family::custom:
        raw_columns(leaf, Profile::power, 0, leaf.dims.size());
        return {};
      default:
        return {};
    }
  }

  SourcedFactor radial(const Leaf& leaf, Profile profile, double unit, int alpha = -1) {
    const Source source{.unit = unit, .alpha = alpha};
    if (const std::optional<double> radius = leaf.node->radius) {
      add_sphere(leaf, *radius, source);
      return {factor_since(leaf.first_feature, profile).factor, alpha};
    }
    for (std::size_t k = 0; k < leaf.dims.size(); ++k) add_axis(leaf, k, source);
    SourcedFactor result{factor_since(leaf.first_feature, profile).factor, alpha};
    // Each axis has the next as its tangent, which gives the moments that the angles' gradient needs.
    if (has_angle(*leaf.node)) {
      result.factor.tangent = leaf.first_feature + 1;
      add_axis(leaf, 0, source);
    }
    return result;
  }

  void add_axis(const Leaf& leaf, std::size_t k, Source source) {
    Feature feature{Feature::Kind::affine, leaf.dims[k], out_.centre_[leaf.dims[k]]};
    source.lengthscale = leaf.parameter(0, k);
    const std::size_t angles = has_angle(*leaf.node) ? leaf.node->values.back().numbers().size() : 0;
    const std::size_t turned = angles == 1 ? 2 : angles;
    if (k < turned) {
      feature.kind = Feature::Kind::turned;
      for (std::size_t c = 0; c < turned; ++c) {
        feature.columns[c] = leaf.dims[c];
        feature.origin[c] = out_.centre_[leaf.dims[c]];
      }
      source.first_angle = leaf.first_parameter.back();
      source.angles = static_cast<int>(angles);
      source.axis = static_cast<int>(k);
    }
    add_feature(feature, source);
  }

  // Any kernel that is valid in space is valid on the chords of a sphere.
  void add_sphere(const Leaf& leaf, double radius, Source source) {
    const Eigen::Vector3d centre = SpherePoint(out_.centre_[leaf.dims[0]], out_.centre_[leaf.dims[1]]).place;
    source.unit *= radius;
    for (int axis = 0; axis < 3; ++axis) {
      Feature feature{.kind = Feature::Kind::sphere,
                      .column = leaf.dims[0],
                      .columns = {leaf.dims[0], leaf.dims[1]},
                      .origin = {centre.x(), centre.y(), centre.z()}};
      feature.direction[axis] = 1;
      source.lengthscale = leaf.parameter(0, axis == 2 ? 1 : 0);
      add_feature(feature, source);
    }
  }

  SourcedFactor matern_factor(const Leaf& leaf) {
    const double nu = leaf.node->settings[0];
    const Profile profile = nu == 0.5   ? Profile::matern12
                            : nu == 1.5 ? Profile::matern32
                            : nu == 2.5 ? Profile::matern52
                                        : Profile::matern_table;
    SourcedFactor result = radial(leaf, profile, std::sqrt(2 * nu));
    if (profile != Profile::matern_table) return result;
    const auto [entry, is_new] = tables_.emplace(nu, static_cast<int>(out_.block_.size()));
    if (is_new) {
      const std::vector<double> table = matern_table(nu);
      out_.block_.insert(out_.block_.end(), table.begin(), table.end());
    }
    result.factor.integer = entry->second;
    result.factor.shape = nu;  // For sample paths; the table needs none
    return result;
  }

  // Each column goes round a circle, on which half the squared chord is 2 sin²(πΔ / period).
  SourcedFactor circles(const Leaf& leaf, Profile profile, std::size_t begin, std::size_t end) {
    using enum Feature::Kind;
    const bool has_lengthscale = leaf.node->family == Family::periodic;
    const auto add = [&](Feature::Kind first, Feature::Kind second) {
      for (std::size_t k = begin; k < end; ++k) {
        for (const Feature::Kind kind : {first, second}) {
          add_feature({kind, leaf.dims[k], out_.centre_[leaf.dims[k]]},
                      {.unit = std::sqrt(0.5),
                       .lengthscale = has_lengthscale ? leaf.parameter(0, k) : -1,
                       .period = leaf.parameter(has_lengthscale ? 1 : 0, k)});
        }
      }
    };
    const int first = next_feature();
    add(cosine, sine);
    SourcedFactor result = factor_since(first, profile);
    result.factor.tangent = next_feature();
    add(cosine_tangent, sine_tangent);
    return result;
  }

  SourcedFactor raw_columns(const Leaf& leaf, Profile profile, std::size_t begin, std::size_t end) {
    const int first = next_feature();
    for (std::size_t k = begin; k < end; ++k) add_feature({Feature::Kind::affine, leaf.dims[k]}, {});
    return factor_since(first, profile);
  }

  std::vector<SourcedFactor> one_for_each_column(const Leaf& leaf) {
    std::vector<SourcedFactor> factors;
    for (std::size_t k = 0; k < leaf.dims.size(); ++k) {
      factors.push_back(
          leaf.node->family == Family::cosine
              ? circles(leaf, Profile::cosine, k, k + 1)
              : SourcedFactor{raw_columns(leaf, Profile::overlap, k, k + 1).factor, leaf.parameter(0, k)});
    }
    return factors;
  }

  // A feature of the first point and one of the second, whose product is a summand of a dot product.
  // Only the second may depend on a parameter.
  struct Summand {
    Feature left;
    Feature right;
    Source source{};
  };
  SourcedFactor dot_product(const std::vector<Summand>& summands) {
    const int first = next_feature();
    for (const Summand& summand : summands) add_feature(summand.left, {});
    SourcedFactor result = factor_since(first, Profile::power);
    result.factor.partner = next_feature();
    result.factor.integer = 1;
    for (const Summand& summand : summands) add_feature(summand.right, summand.source);
    out_.in_products_ = true;
    return result;
  }
  static Feature in_group(int group) { return {.kind = Feature::Kind::one, .group = group}; }

  // B_st = (one-hot s) · (column t of B).
  SourcedFactor coregion(const Leaf& leaf) {
    const int outputs = static_cast<int>(leaf.node->settings[0]);
    const int first_entry = static_cast<int>(out_.lookups_.size());
    out_.lookups_.resize(first_entry + outputs * outputs);
    out_.coregions_.push_back({next_feature(), first_entry, outputs, static_cast<int>(leaf.node->settings[1]),
                               leaf.first_parameter[0], leaf.first_parameter[1]});
    std::vector<Summand> summands;
    summands.reserve(outputs);
    for (int s = 0; s < outputs; ++s) {
      summands.push_back({in_group(s),
                          {.kind = Feature::Kind::lookup,
                           .column = leaf.dims[0],
                           .first_entry = first_entry + s * outputs}});
    }
    return dot_product(summands);
  }

  // A row observes a f + u·∇f, with a and u one-hot. With k = f(s), s = ΔᵀSΔ and Δ = x − x′:
  //   a a′ f + 2 (a′ uᵀSΔ − a u′ᵀSΔ − uᵀS u′) f′ − 4 (uᵀSΔ)(u′ᵀSΔ) f″.
  std::vector<Product> with_derivatives(const Leaf& leaf, const SourcedFactor& base) {
    const bool is_rbf = base.factor.profile == Profile::rbf;
    std::vector<Summand> mixed;
    std::vector<Summand> along_first;
    std::vector<Summand> along_second;
    for (std::size_t k = 0; k < leaf.dims.size(); ++k) {
      const int column = leaf.dims[k];
      const int own = out_.layout_.derivative_group(column);
      const auto x_in = [&](int group) {
        return Feature{.column = column, .centre = out_.centre_[column], .group = group};
      };
      const Source plus{.unit = is_rbf ? 0.5 : 5, .lengthscale = leaf.parameter(0, k), .power = 2};
      const Source minus{.unit = -plus.unit, .lengthscale = plus.lengthscale, .power = 2};
      mixed.insert(mixed.end(), {{x_in(own), in_group(0), plus},
                                 {in_group(own), x_in(0), minus},
                                 {x_in(0), in_group(own), minus},
                                 {in_group(0), x_in(own), plus},
                                 {in_group(own), in_group(own), minus}});
      along_first.insert(along_first.end(),
                         {{x_in(own), in_group(-1), plus}, {in_group(own), x_in(-1), minus}});
      along_second.insert(along_second.end(),
                          {{x_in(-1), in_group(own), plus}, {in_group(-1), x_in(own), minus}});
    }
    // For rbf f′ = −f and f″ = f; for Matérn-5/2 they are −(Matérn-3/2) / 6 and (Matérn-1/2) / 12.
    SourcedFactor first = base;
    SourcedFactor second = base;
    first.factor.profile = is_rbf ? Profile::rbf : Profile::matern32;
    second.factor.profile = is_rbf ? Profile::rbf : Profile::matern12;
    return {{1, {base, values_only()}},
            {is_rbf ? -2 : -1.0 / 3, {first, dot_product(mixed)}},
            {is_rbf ? -4 : -1.0 / 3, {second, dot_product(along_first), dot_product(along_second)}}};
  }
  SourcedFactor values_only() { return dot_product({{in_group(0), in_group(0)}}); }

  std::vector<CustomFactor> custom_factors(const std::vector<int>& term) const {
    std::vector<CustomFactor> factors;
    for (const int index : term) {
      const Leaf& leaf = leaves_[index];
      if (leaf.node->family != Family::custom) continue;
      factors.push_back({leaf.node->spec->custom.get(), leaf.first_feature,
                         static_cast<int>(leaf.dims.size()),
                         leaf.first_parameter.empty() ? 0 : leaf.first_parameter[0],
                         static_cast<int>(leaf.first_parameter.size())});
    }
    return factors;
  }

  void add_term(const std::vector<int>& term, std::size_t number) {
    std::vector<int> scales;
    std::vector<Product> products{{}};
    int shaped = 0;
    for (const int index : term) {
      const Leaf& leaf = leaves_[index];
      if (leaf.dims.empty()) {
        scales.push_back(leaf.first_parameter[0]);
        continue;
      }
      if (out_.layout_.has_derivatives() && (++shaped > 1 || !leaf.node->derivative)) {
        throw InvalidArgument(
            "with derivative observations, each term must be a constant or one scaled rbf or matern that "
            "names the derivative column");
      }
      products.resize(leaf.products.size(), products.front());
      for (std::size_t i = 0; i < products.size(); ++i) {
        const Product& own = leaf.products[i];
        products[i].constant *= own.constant;
        products[i].factors.insert(products[i].factors.end(), own.factors.begin(), own.factors.end());
      }
    }
    if (out_.layout_.has_derivatives() && shaped == 0) products[0].factors = {values_only()};
    if (auto custom = custom_factors(term); !custom.empty()) {
      out_.parts_.push_back({static_cast<int>(out_.terms_.size()), 0, std::move(custom)});
      out_.stationary_ = false;
    }
    for (const Product& product : products) add_product(product, scales, number);
  }

  void add_product(const Product& product, const std::vector<int>& scales, std::size_t term) {
    if (product.factors.size() > kMaxFactorsInTerm) {
      throw InvalidArgument(
          fmt::format("a term of the kernel has {} factors, and the limit is {}; cosine and categorical "
                      "count one for each column",
                      product.factors.size(), kMaxFactorsInTerm));
    }
    out_.terms_.push_back(
        {0, static_cast<int>(out_.factors_.size()), static_cast<int>(product.factors.size())});
    out_.term_sources_.push_back({product.constant, scales, term});
    ++out_.parts_.back().term_count;
    for (const SourcedFactor& sourced : product.factors) {
      out_.factors_.push_back(sourced.factor);
      out_.factor_shapes_.push_back(sourced.shape);
      if (sourced.factor.profile == Profile::power) out_.stationary_ = false;
    }
  }

  void number_slots() {
    int slot = static_cast<int>(out_.terms_.size());
    for (const KernelPart& part : out_.parts_) {
      for (const Term& term : out_.terms().subspan(part.first_term, part.term_count)) {
        for (Factor& factor : std::span(out_.factors_).subspan(term.first, term.count)) {
          out_.factor_slots_.push_back(slot);
          factor.slot = slot - part.first_term;
          slot += 1 + (factor.profile == Profile::power ? 0
                       : factor.tangent < 0             ? factor.count
                                                        : 2 * factor.count);
        }
      }
    }
    out_.slot_count_ = slot;
  }

  LoweredKernel& out_;
  std::vector<Leaf> leaves_;
  std::map<double, int> tables_;
};

LoweredKernel::LoweredKernel(const Kernel& kernel, std::vector<double> centre)
    : kernel_(kernel), centre_(std::move(centre)), layout_(kernel, std::ssize(centre_)) {
  const Lowering lowering(*this);
  table_size_ = std::ssize(block_);
  block_.resize(block_.size() +
                (terms_.size() * sizeof(Term) + factors_.size() * sizeof(Factor)) / sizeof(double));
  set_parameters(std::vector(values_));
}

}  // namespace krig::detail
