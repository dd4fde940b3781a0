#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "krig/krig.hpp"

namespace {

TEST(ReleasedModels, Version1FilesGiveTheirPredictions) {
  const std::filesystem::path folder = "tests/released/models";
  const auto expected = nlohmann::json::parse(std::ifstream(folder / "expected.json"));
  ASSERT_EQ(expected.size(), 18);
  krig::Mean::function("first column", {[](const krig::MatrixRef& x) -> krig::Vector { return x.col(0); }});
  for (const auto& [name, values] : expected.items()) {
    const auto point = values["x"].get<std::vector<double>>();
    const krig::Matrix x = krig::Matrix::Map(point.data(), 1, std::ssize(point));
    const krig::Prediction prediction = krig::load(folder / name).predict_noisy(x);
    EXPECT_NEAR(prediction.mean[0], values["mean"], values["tolerance"]) << name;
    EXPECT_NEAR(prediction.variance[0], values["variance"], values["tolerance"]) << name;
  }
}

}  // namespace
