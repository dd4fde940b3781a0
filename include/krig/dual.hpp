#pragma once

#include <cmath>

#ifdef __CUDACC__
#define KRIG_ANY_DEVICE __host__ __device__
#else
#define KRIG_ANY_DEVICE
#endif

namespace krig {

/// A number with its derivative, by which a user's kernel is differentiated. Call the functions
/// unqualified: exp(t), not std::exp(t). Where an argument does not move, neither does the result, so
/// sqrt of a squared distance is safe at distance 0.
struct Dual {
  double value = 0;
  double slope = 0;

  KRIG_ANY_DEVICE Dual(double number = 0, double derivative = 0) : value(number), slope(derivative) {}

  KRIG_ANY_DEVICE friend Dual operator-(Dual a) { return {-a.value, -a.slope}; }
  KRIG_ANY_DEVICE friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
  KRIG_ANY_DEVICE friend Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.slope - b.slope}; }
  KRIG_ANY_DEVICE friend Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  KRIG_ANY_DEVICE friend Dual operator/(Dual a, Dual b) {
    const double ratio = a.value / b.value;
    return {ratio, (a.slope - ratio * b.slope) / b.value};
  }
  KRIG_ANY_DEVICE Dual& operator+=(Dual b) { return *this = *this + b; }
  KRIG_ANY_DEVICE Dual& operator-=(Dual b) { return *this = *this - b; }
  KRIG_ANY_DEVICE Dual& operator*=(Dual b) { return *this = *this * b; }
  KRIG_ANY_DEVICE Dual& operator/=(Dual b) { return *this = *this / b; }

  KRIG_ANY_DEVICE friend bool operator==(Dual a, Dual b) { return a.value == b.value; }
  KRIG_ANY_DEVICE friend bool operator!=(Dual a, Dual b) { return a.value != b.value; }
  KRIG_ANY_DEVICE friend bool operator<(Dual a, Dual b) { return a.value < b.value; }
  KRIG_ANY_DEVICE friend bool operator>(Dual a, Dual b) { return a.value > b.value; }
  KRIG_ANY_DEVICE friend bool operator<=(Dual a, Dual b) { return a.value <= b.value; }
  KRIG_ANY_DEVICE friend bool operator>=(Dual a, Dual b) { return a.value >= b.value; }

  KRIG_ANY_DEVICE friend Dual exp(Dual a) { return a.chain(::exp(a.value), ::exp(a.value)); }
  KRIG_ANY_DEVICE friend Dual expm1(Dual a) { return a.chain(::expm1(a.value), ::exp(a.value)); }
  KRIG_ANY_DEVICE friend Dual log(Dual a) { return a.chain(::log(a.value), 1 / a.value); }
  KRIG_ANY_DEVICE friend Dual log1p(Dual a) { return a.chain(::log1p(a.value), 1 / (1 + a.value)); }
  KRIG_ANY_DEVICE friend Dual sqrt(Dual a) { return a.chain(::sqrt(a.value), 0.5 / ::sqrt(a.value)); }
  KRIG_ANY_DEVICE friend Dual sin(Dual a) { return a.chain(::sin(a.value), ::cos(a.value)); }
  KRIG_ANY_DEVICE friend Dual cos(Dual a) { return a.chain(::cos(a.value), -::sin(a.value)); }
  KRIG_ANY_DEVICE friend Dual asin(Dual a) {
    return a.chain(::asin(a.value), 1 / ::sqrt(1 - a.value * a.value));
  }
  KRIG_ANY_DEVICE friend Dual acos(Dual a) {
    return a.chain(::acos(a.value), -1 / ::sqrt(1 - a.value * a.value));
  }
  KRIG_ANY_DEVICE friend Dual atan(Dual a) { return a.chain(::atan(a.value), 1 / (1 + a.value * a.value)); }
  KRIG_ANY_DEVICE friend Dual tanh(Dual a) {
    const double t = ::tanh(a.value);
    return a.chain(t, 1 - t * t);
  }
  KRIG_ANY_DEVICE friend Dual erf(Dual a) {
    return a.chain(::erf(a.value), 1.1283791670955126 * ::exp(-a.value * a.value));
  }
  KRIG_ANY_DEVICE friend Dual fabs(Dual a) { return a.chain(::fabs(a.value), (a.value > 0) - (a.value < 0)); }
  KRIG_ANY_DEVICE friend Dual fmin(Dual a, Dual b) { return a == b ? (a + b) * 0.5 : a < b ? a : b; }
  KRIG_ANY_DEVICE friend Dual fmax(Dual a, Dual b) { return a == b ? (a + b) * 0.5 : a > b ? a : b; }
  KRIG_ANY_DEVICE friend Dual pow(Dual a, Dual b) {
    const double power = ::pow(a.value, b.value);
    const double by_exponent = power == 0 ? 0 : b.chain(0, power * ::log(a.value)).slope;
    return {power, a.chain(0, b.value * ::pow(a.value, b.value - 1)).slope + by_exponent};
  }

 private:
  KRIG_ANY_DEVICE Dual chain(double result, double derivative) const {
    return {result, slope == 0 ? 0 : slope * derivative};
  }
};

}  // namespace krig
