#include "study/constraint_text.hpp"

#include <charconv>
#include <cmath>
#include <utility>

#include "krig/errors.hpp"
#include "table/number_text.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

struct Comparison {
  std::string_view text;
  int direction;  // +1 if the left side is the smaller, −1 if the larger, and 0 if they are equal
  bool is_strict;
};
constexpr std::array<Comparison, 8> kComparisons{{{"<=", 1, false},
                                                  {">=", -1, false},
                                                  {"==", 0, false},
                                                  {"≤", 1, false},
                                                  {"≥", -1, false},
                                                  {"<", 1, true},
                                                  {">", -1, true},
                                                  {"=", 0, false}}};

const Comparison* comparison_at(std::string_view text) {
  const auto* found =
      std::ranges::find_if(kComparisons, [&](const Comparison& own) { return text.starts_with(own.text); });
  return found == kComparisons.end() ? nullptr : found;
}

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// By recursive descent. A linear form has a coefficient for each variable, and then a constant.
class ConstraintParser {
 public:
  ConstraintParser(const std::string& text, const std::vector<Variable>& variables)
      : text_(text), rest_(text), variables_(variables), count_(std::ssize(variables)) {}

  std::vector<Inequality> rows() {
    constexpr std::size_t kLongest = 100000;
    if (text_.size() > kLongest) fail("it is longer than the limit of 100,000 characters");
    std::vector<Inequality> rows;
    for (Vector left = sum(); !skip().empty();) {
      const Comparison* comparison = comparison_at(rest_);
      if (comparison == nullptr) fail("expected +, -, <=, >= or = at " + quote(rest_));
      rest_.remove_prefix(comparison->text.size());
      const Vector right = sum();
      const Vector excess = std::exchange(left, right) - right;
      if (!excess.allFinite()) fail("its numbers must be finite");
      for (const int sign : {1, -1}) {
        if (comparison->direction != -sign)
          rows.push_back({sign * excess.head(count_), -sign * excess(count_), comparison->is_strict,
                          comparison->direction == 0});
      }
    }
    if (rows.empty()) fail("it needs <=, >= or =");
    return rows;
  }

 private:
  [[noreturn]] void fail(const std::string& why) const {
    throw InvalidArgument("the constraint " + quote(text_) + " cannot be read: " + why);
  }
  std::string_view skip() { return rest_ = trim(rest_); }
  bool takes(std::string_view sign) {
    if (!skip().starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }
  bool is_constant(const Vector& form) const { return form.head(count_).isZero(0); }

  Vector sum() {
    Vector total = product();
    while (skip().starts_with('+') || rest_.starts_with('-') || rest_.starts_with("−")) total += product();
    return total;
  }

  Vector product() {
    Vector total = factor();
    for (;;) {
      const bool divides = takes("/");
      // A number may stand right before what it multiplies.
      if (!divides && !takes("*") && !(is_constant(total) && (name_here() >= 0 || rest_.starts_with('('))))
        return total;
      const Vector next = factor();
      if (!is_constant(next) && (divides || !is_constant(total))) fail("it must be linear in the variables");
      total = divides             ? Vector(total / next(count_))
              : is_constant(next) ? total * next(count_)
                                  : next * total(count_);
    }
  }

  // The variable with the longest name that stands here, so that names may hold spaces, brackets and hyphens.
  Index name_here() const {
    Index found = -1;
    for (Index k = 0; k < count_; ++k) {
      const std::string& name = variables_[k].name;
      if (rest_.starts_with(name) &&
          !(rest_.size() > name.size() && is_name_character(rest_[name.size()]) &&
            is_name_character(name.back())) &&
          (found < 0 || name.size() > variables_[found].name.size())) {
        found = k;
      }
    }
    return found;
  }

  Vector factor() {
    constexpr int kDeepest = 64;
    if (++depth_ > kDeepest) fail("it is nested more than 64 deep");
    Vector form = Vector::Zero(count_ + 1);
    skip();
    if (const Index k = name_here(); k >= 0) {
      if (!variables_[k].levels.empty())
        fail(quote(variables_[k].name) + " is a category, which has no size");
      rest_.remove_prefix(variables_[k].name.size());
      form(k) = 1;
    } else if (takes("(")) {
      form = sum();
      if (!takes(")")) fail("a bracket is not closed");
    } else if (takes("-") || takes("−")) {
      form = -factor();
    } else if (takes("+")) {
      form = factor();
    } else if (const auto [end, error] =
                   std::from_chars(rest_.data(), rest_.data() + rest_.size(), form(count_));
               error == std::errc() && std::isalpha(static_cast<unsigned char>(rest_.front())) == 0) {
      rest_.remove_prefix(end - rest_.data());
    } else {
      std::vector<std::string> names;
      std::ranges::transform(variables_, std::back_inserter(names), &Variable::name);
      fail("expected a number or one of " + quote(names) +
           (rest_.empty() ? " at its end" : " at " + quote(rest_)));
    }
    --depth_;
    return form;
  }

  const std::string& text_;
  std::string_view rest_;
  const std::vector<Variable>& variables_;
  Index count_;
  int depth_ = 0;
};

}  // namespace

std::vector<Inequality> parse_constraint(const std::string& text, const std::vector<Variable>& variables) {
  return ConstraintParser(text, variables).rows();
}

Limit parse_limit(const std::string& text) {
  std::vector<std::string_view> parts;
  std::vector<const Comparison*> signs;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const Comparison* sign = i < start ? nullptr : comparison_at(std::string_view(text).substr(i));
    if (sign == nullptr) continue;
    parts.push_back(trim(std::string_view(text).substr(start, i - start)));
    signs.push_back(sign);
    start = i + sign->text.size();
  }
  parts.push_back(trim(std::string_view(text).substr(start)));
  const auto number = [&](std::size_t k) {
    return parts[k].find(',') == std::string_view::npos ? read_number(parts[k]).point.value_or(NAN) : NAN;
  };
  const std::size_t named = signs.empty() || std::isnan(number(0)) ? 0 : 1;
  Limit limit{std::string(parts[named]), {}};
  bool is_read =
      !signs.empty() && signs.size() <= named + 1 && !limit.name.empty() && std::isnan(number(named));
  for (std::size_t k = 0; is_read && k < signs.size(); ++k) {
    const double end = number(k < named ? k : k + 1);
    const int side = k < named ? -signs[k]->direction : signs[k]->direction;
    const double inner = signs[k]->is_strict ? std::nextafter(end, -side * HUGE_VAL) : end;
    is_read = side != 0 && std::isfinite(end);
    side > 0 ? limit.bounds.upper = std::min(limit.bounds.upper, inner)
             : limit.bounds.lower = std::max(limit.bounds.lower, inner);
  }
  if (is_read) return limit;
  throw InvalidArgument("the limit " + quote(text) +
                        " cannot be read: write NAME <= NUMBER, NAME >= NUMBER or LOW <= NAME <= HIGH");
}

}  // namespace krig::detail
