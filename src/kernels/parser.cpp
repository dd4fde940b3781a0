// sum = product {"+" product};  product = factor {"*" factor};
// factor = value | "(" sum ")" | name "(" [name "=" value {"," name "=" value}] ")";
// value = "fixed(" plain ")" | plain;  plain = number | "auto" | "[" number {"," number} "]".

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <map>

#include "core/memory_error.hpp"
#include "kernels/node.hpp"

namespace krig::detail {
namespace {

// The named arguments of one kernel, each taken once.
class LeafArguments {
 public:
  explicit LeafArguments(std::string kernel) : kernel_(std::move(kernel)) {}

  bool add(const std::string& name, const Value& value) { return values_.emplace(name, value).second; }

  bool has(const std::string& name) const { return values_.contains(name); }
  Value take(const std::string& name) {
    known_ += (known_.empty() ? "" : ", ") + name;
    auto entry = values_.extract(name);
    return entry.empty() ? Value() : entry.mapped();
  }
  double take_number(const std::string& name, double fallback) {
    const Value value = take(name);
    if (value.is_list()) throw InvalidArgument(fmt::format("{}: {} must be one number", kernel_, name));
    return value.is_given() ? value.numbers().front() : fallback;
  }
  std::vector<int> take_integers(const std::string& name, bool may_be_list) {
    const Value value = take(name);
    std::vector<int> integers;
    for (const double number : value.numbers()) {
      if (number != std::floor(number) || std::abs(number) > 1e9 || (value.is_list() && !may_be_list)) {
        throw InvalidArgument(fmt::format("{}: {} must be {}", kernel_, name,
                                          may_be_list ? "a list of whole numbers" : "a whole number"));
      }
      integers.push_back(static_cast<int>(number));
    }
    return integers;
  }
  void finish() const {
    if (values_.empty()) return;
    throw InvalidArgument(
        fmt::format("{} has no argument '{:.40}'; it takes {}", kernel_, values_.begin()->first, known_));
  }

 private:
  std::string kernel_;
  std::map<std::string, Value> values_;
  std::string known_;
};

NodePtr spectral_mixture_from(LeafArguments& arguments) {
  SpectralMixtureArguments mixture;
  for (const int components : arguments.take_integers("components", false)) mixture.components = components;
  mixture.weight = arguments.take("weight");
  mixture.frequency = arguments.take("frequency");
  mixture.bandwidth = arguments.take("bandwidth");
  mixture.dims = arguments.take_integers("dims", true);
  arguments.finish();
  return root_of(spectral_mixture(mixture));
}

NodePtr leaf_from(const LeafSpec& spec, LeafArguments& arguments) {
  KernelNode leaf{spec.family, &spec};
  for (const SettingSpec& setting : spec.settings) {
    leaf.settings.push_back(arguments.take_number(setting.name, setting.fallback));
  }
  for (const ParameterSpec& parameter : spec.parameters) {
    const bool is_named = arguments.has(parameter.name);
    leaf.values.push_back(arguments.take(parameter.name));
    if (parameter.role != Role::angle) continue;
    // angle=auto asks for one, and a fit tries its own starts.
    if (is_named && !leaf.values.back().is_given())
      leaf.values.back() = with_numbers(leaf.values.back(), {0});
    const bool has_radius = arguments.has("radius");
    const double radius = arguments.take_number("radius", 0);
    if (has_radius) leaf.radius = radius;
  }
  if (spec.family != Family::constant) leaf.dims = arguments.take_integers("dims", true);
  if (spec.family == Family::rbf || spec.family == Family::matern) {
    for (const int column : arguments.take_integers("derivative", false)) leaf.derivative = column;
  }
  arguments.finish();
  return make_leaf(std::move(leaf));
}

class KernelParser {
 public:
  explicit KernelParser(std::string_view text) : text_(text) {}

  NodePtr whole() {
    NodePtr root = branch(Family::sum, 0);
    skip_spaces();
    if (at_ < text_.size()) fail("'+', '*' or the end");
    return root;
  }

 private:
  NodePtr branch(Family family, int depth) {
    std::vector<NodePtr> children;
    int leaves = 0;
    do {
      children.push_back(family == Family::sum ? branch(Family::product, depth) : factor(depth));
      leaves += children.back()->leaves;
    } while (leaves <= kMaxKernelLeaves && accept(family == Family::sum ? '+' : '*'));
    return make_branch(family, children);
  }

  NodePtr factor(int depth) {
    if (accept('(')) {
      if (depth >= kMaxKernelDepth) {
        throw InvalidArgument(fmt::format("the kernel is nested more than {} deep", kMaxKernelDepth));
      }
      NodePtr inner = branch(Family::sum, depth + 1);
      expect(')');
      return inner;
    }
    const std::size_t start = at_;
    const std::string name = word();
    if (name.empty() || name == "fixed" || name == "auto") {
      at_ = start;
      return make_scale(value("a kernel or a number"));
    }
    const LeafSpec* spec = find_leaf_spec(name);
    if (spec == nullptr && name != "spectral_mixture") {
      throw InvalidArgument(
          fmt::format("unknown kernel '{:.40}': use one of {}, or register a kernel of your own", name,
                      known_kernel_names()));
    }
    LeafArguments given = arguments(name);
    return spec == nullptr ? spectral_mixture_from(given) : leaf_from(*spec, given);
  }

  LeafArguments arguments(const std::string& kernel) {
    LeafArguments given(kernel);
    expect('(');
    if (accept(')')) return given;
    do {
      const std::string name = word();
      if (name.empty()) fail("a named argument, as in lengthscale=1");
      expect('=');
      if (!given.add(name, value("a number or a list"))) {
        throw InvalidArgument(fmt::format("{}: {:.40} is given twice", kernel, name));
      }
    } while (accept(','));
    expect(')');
    return given;
  }

  Value value(const char* wanted) {
    if (!accept_word("fixed")) return plain_value(wanted);
    expect('(');
    Value inner = plain_value("a number or a list");
    expect(')');
    return fixed(std::move(inner));
  }

  Value plain_value(const char* wanted) {
    if (accept_word("auto")) return {};
    if (!accept('[')) return number(wanted);
    std::vector<double> list;
    do {
      list.push_back(number("a number"));
    } while (accept(','));
    expect(']');
    return list;
  }

  double number(const char* wanted) {
    skip_spaces();
    double result = 0;
    const auto parsed = std::from_chars(text_.data() + at_, text_.data() + text_.size(), result);
    if (parsed.ec == std::errc::result_out_of_range) fail("a number in the range of a double");
    if (parsed.ec != std::errc()) fail(wanted);
    at_ = parsed.ptr - text_.data();
    return result;
  }

  std::string word() {
    skip_spaces();
    const std::size_t start = at_;
    while (at_ < text_.size() && is_name_character(text_[at_], at_ == start)) ++at_;
    return std::string(text_.substr(start, at_ - start));
  }

  bool accept_word(std::string_view wanted) {
    const std::size_t start = at_;
    if (word() == wanted) return true;
    at_ = start;
    return false;
  }
  bool accept(char wanted) {
    skip_spaces();
    if (at_ == text_.size() || text_[at_] != wanted) return false;
    ++at_;
    return true;
  }
  void expect(char wanted) {
    if (!accept(wanted)) fail(fmt::format("'{}'", wanted));
  }
  void skip_spaces() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  [[noreturn]] void fail(const std::string& wanted) const {
    std::string found(text_.substr(at_, 12));
    for (char& c : found) c = c >= ' ' && c <= '~' ? c : '?';
    throw InvalidArgument(fmt::format("kernel text: expected {} at character {}, but found {}", wanted,
                                      at_ + 1, found.empty() ? "the end" : "'" + found + "'"));
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace
}  // namespace krig::detail

krig::Kernel krig::Kernel::parse(std::string_view text) {
  if (text.size() > detail::kMaxKernelText) {
    throw InvalidArgument(
        fmt::format("the kernel text is longer than {} characters", detail::kMaxKernelText));
  }
  return detail::guarded([&] { return Kernel(detail::KernelParser(text).whole()); });
}
