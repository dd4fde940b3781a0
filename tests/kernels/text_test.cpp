#include <random>

#include "support/cases.hpp"

namespace krig::test {
namespace {

TEST(KernelText, CodeAndTextAgree) {
  const Kernel in_code = 2.5 * matern({.nu = 1.5, .lengthscale = {0.5, 1.2}, .dims = {2, 0}}) +
                         (rbf({.lengthscale = 3}) + linear()) * periodic({.period = fixed(1)});
  const std::string text =
      "2.5 * matern(nu=1.5, lengthscale=[0.5, 1.2], dims=[2, 0]) + (rbf(lengthscale=3) + linear()) * "
      "periodic(period=fixed(1))";
  EXPECT_EQ(in_code.to_string(), text);
  EXPECT_EQ(Kernel::parse(text).to_string(), text);
}

Kernel random_kernel(std::mt19937_64& engine, int depth) {
  const auto number = [&] { return std::exp(std::uniform_real_distribution(-300.0, 300.0)(engine)); };
  switch (engine() % (depth > 0 ? 9 : 5)) {
    case 0:
      return rq({.lengthscale = {number(), number()}, .alpha = fixed(number())});
    case 1:
      return periodic({.lengthscale = fixed({}), .period = number(), .dims = {1}});
    case 2:
      return polynomial({.degree = 3, .offset = number()});
    case 3:
      return coregional({.w = {-number(), number()}});
    case 4:
      return constant({number()});
    case 5:
      return number() * random_kernel(engine, depth - 1);
    case 6:
      return random_kernel(engine, depth - 1) * random_kernel(engine, depth - 1);
    default:
      return random_kernel(engine, depth - 1) + random_kernel(engine, depth - 1);
  }
}

TEST(KernelText, ParsesBackExactly) {
  std::mt19937_64 engine(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Kernel kernel = random_kernel(engine, 3);
    const Kernel again = Kernel::parse(kernel.to_string());
    ASSERT_EQ(again.to_string(), kernel.to_string());
    ASSERT_TRUE(values_of(again.parameters()) == values_of(kernel.parameters()));
  }
}

TEST(KernelText, NamesParametersFromLeftToRight) {
  const Parameters parameters =
      Kernel::parse("2 * rbf(lengthscale=[3, 4]) + fixed(5) * rbf(lengthscale=6)").parameters();
  std::string names;
  for (const Parameter& parameter : parameters) names += parameter.name + (parameter.fixed ? "! " : " ");
  EXPECT_EQ(names, "variance rbf.lengthscale[0] rbf.lengthscale[1] variance_2! rbf_2.lengthscale ");
  EXPECT_EQ(parameters.value("rbf.lengthscale[1]"), 4);
  EXPECT_FAILS(InvalidArgument, "variance_2", parameters.value("scale"));
}

TEST(KernelText, MistakesAreNamed) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"gauss()", "gauss"},
      {"rbf(length=1)", "length"},
      {"rbf(lengthscale=1, lengthscale=2)", "lengthscale"},
      {"rbf(lengthscale=0)", "rbf.lengthscale must be finite and above 0"},
      {"rbf(lengthscale=[])", "a number at character 18"},
      {"-1 * rbf()", "variance"},
      {"rq(alpha=[1, 2])", "one number"},
      {"matern(nu=0)", "nu"},
      {"polynomial(degree=1.5)", "whole number"},
      {"rbf(dims=[0, 0])", "twice"},
      {"matern(nu=1.5, derivative=1)", "nu=2.5"},
      {"coregional(outputs=3, w=[1, 2])", "coregional.w"},
      {"rbf() +", "character"},
      {"(rbf()", "')'"}};
  for (const auto& mistake : mistakes)
    EXPECT_FAILS(InvalidArgument, mistake.second, Kernel::parse(mistake.first)) << mistake.first;
}

TEST(KernelText, HasLimits) {
  const auto repeated = [](const std::string& piece, int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += piece;
    return text;
  };
  EXPECT_FAILS(InvalidArgument, "nested", Kernel::parse(repeated("(", 100000) + "rbf()"));
  EXPECT_FAILS(InvalidArgument, "1024 terms", Kernel::parse(repeated("(rbf() + rq()) * ", 60) + "rbf()"));
  EXPECT_FAILS(InvalidArgument, "4096 parts", Kernel::parse(repeated("2 * ", 100000) + "rbf()"));
  EXPECT_FAILS(InvalidArgument, "long", Kernel::parse(repeated(" ", 5000000) + "rbf()"));
}

}  // namespace
}  // namespace krig::test
