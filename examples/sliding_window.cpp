// Forecasts each month of the Mauna Loa CO2 record from the months just before it, in fixed memory.
// Flags: --data FILE, --window MONTHS, --device.
// Test arguments: --window 60

#include <fstream>

#include "example.hpp"

int main(int count, char** words) {
  return example::run(count, words, [](const example::Flags& flags) {
    std::ifstream file(flags.text("data", "examples/mauna-loa-co2.csv"));
    file.ignore(1000, '\n');
    krig::Matrix record(0, 2);
    char comma = 0;
    for (double year = 0, ppm = 0; file >> year >> comma >> ppm;) {
      record.conservativeResize(record.rows() + 1, 2);
      record.bottomRows(1) << year, ppm;
    }
    const krig::Index window = flags.number("window", 120);
    if (window < 1 || record.rows() <= window)
      throw std::runtime_error("--data must have more months than --window");
    const auto x = record.col(0);
    const auto y = record.col(1);

    const krig::Kernel kernel = krig::matern() + krig::rbf() * krig::periodic({.period = krig::fixed(1)});
    const krig::ExactGP gp(kernel, krig::GaussianLikelihood(), krig::Mean::linear());
    krig::OnlinePosterior stream(gp.fit(x.head(window), y.head(window), flags.options()).posterior, window);
    krig::Vector errors(x.size() - window);
    for (krig::Index month = window; month < x.size(); ++month) {
      errors(month - window) = stream.predict(x.row(month)).mean(0) - y(month);
      stream.add(x.row(month), y.row(month));  // The oldest month drops out
      if (month % 240 == 0) stream.refit();    // From the current parameters
    }

    const double rmse = std::sqrt(errors.array().square().mean());
    const double naive =
        std::sqrt((y.tail(errors.size()) - y.segment(window - 1, errors.size())).array().square().mean());
    std::cout << errors.size() << " forecasts a month ahead: RMSE " << rmse
              << " ppm; repeating the last month gives " << naive << '\n';
    return rmse < naive / 2;
  });
}
