// Jobs for which no kernel is written: forecasts and maps.

#include "cli/command_test.hpp"

namespace krig::test {
namespace {

using testing::ElementsAre;

class WholeJobs : public CommandTest {
 protected:
  WholeJobs() {
    std::filesystem::create_directory_symlink(std::filesystem::absolute("tests/data/tables"),
                                              files / "tables");
    std::filesystem::create_directory_symlink(std::filesystem::absolute("examples"), files / "examples");
  }
  // The RMSE and the coverage.
  std::pair<double, double> scores(const Outcome& forecast, const std::string& table,
                                   const std::string& column) const {
    const Numbers truth = shell("cat " + table).numbers(column);
    const Numbers mean = forecast.numbers("mean");
    const Numbers lower = forecast.numbers("lower");
    const Numbers upper = forecast.numbers("upper");
    double squares = 0;
    double covered = 0;
    for (std::size_t i = 0; i < truth.size(); ++i) {
      squares += std::pow(truth[i] - mean.at(i), 2);
      covered += lower[i] <= truth[i] && truth[i] <= upper[i] ? 1 : 0;
    }
    const auto count = static_cast<double>(truth.size());
    return {std::sqrt(squares / count), covered / count};
  }
  // The first time that it forecasts, with the header.
  std::string next_time(const std::string& table) const {
    files.write("t.csv", table);
    return shell("\"$KRIG\" forecast t.csv --horizon 1 | rev | cut -d, -f4- | rev").out;
  }
};

TEST_F(WholeJobs, SeasonalSalesAreForecastAndAPlainFitWarns) {
  const Outcome next = krig("forecast tables/seasonal-train.csv --horizon 24 --plot sales.svg");
  EXPECT_EQ(next.cells("month"), shell("cat tables/seasonal-test.csv").cells("month"));
  const auto [rmse, coverage] = scores(next, "tables/seasonal-test.csv", "sales");
  EXPECT_LT(rmse, 39.4);  // The seasonal naive forecast's
  EXPECT_GE(coverage, 0.85);
  EXPECT_THAT(files.read("sales.svg"), HasSubstr(">yearly<"));
  EXPECT_THAT(krig("fit tables/seasonal-train.csv -o m.krig").err, HasSubstr("krig forecast"));
  const Json test = krig("forecast tables/seasonal-train.csv --horizon 12 --backtest --json").json();
  EXPECT_LT(test["mae"], test["naive_mae"]);
}

TEST_F(WholeJobs, FiveYearsOfMaunaLoa) {
  shell(
      "f=examples/mauna-loa-co2.csv; head -n -60 $f > past.csv; (head -n 1 $f; tail -n 60 $f) > future.csv");
  const auto [rmse, coverage] = scores(krig("forecast past.csv --horizon 60"), "future.csv", "co2");
  EXPECT_LT(rmse, 2);
  EXPECT_GE(coverage, 0.85);
}

TEST_F(WholeJobs, TimesAreContinuedAsTheyWereWritten) {
  EXPECT_EQ(next_time("Year,Month,v\n2023,10,1\n2023,11,3\n2023,12,2\n"), "Year,Month\n2024,1\n");
  EXPECT_EQ(next_time("v,month,year\n1,Jan,2024\n3,Feb,2024\n2,March,2024\n"), "year,month\n2024,4\n");
  EXPECT_EQ(next_time("year,month,day,v\n2024,2,26,1\n2024,2,27,\n2024,2,28,2\n2024,2,29,2\n2024,3,1,4\n"),
            "year,month,day\n2024,3,2\n");
  EXPECT_EQ(next_time("year,quarter,v\n2023,Q2,1\n2023,Q3,3\n2023,Q4,2\n"), "year,quarter\n2024,1\n");
  EXPECT_EQ(next_time("when,v\n2023-Q3,1\n2023-Q4,3\n2024-Q1,2\n"), "when\n2024Q2\n");
  EXPECT_EQ(next_time("date,v\n202310,1\n202311,3\n202312,2\n"), "date\n202401\n");
  EXPECT_EQ(next_time("date,hour,v\n31.01.2024,21,1\n31.01.2024,22,3\n31.01.2024,23,2\n"),
            "date,hour\n01.02.2024,0\n");
  EXPECT_EQ(next_time("date,time,v\n2024-01-31,23:00,1\n2024-01-31,23:20,3\n2024-01-31,23:40,2\n"),
            "date,time\n2024-02-01,00:00\n");
  EXPECT_EQ(next_time("year,week,v\n2020,50,1\n2020,51,3\n2020,52,2\n"), "year,week\n2020,53\n");
  EXPECT_EQ(next_time("when,v\n2024-W50,1\n2024-W51,3\n2024-W52,2\n"), "when\n2025-W01\n");
  EXPECT_EQ(next_time("when,v\n202251,1\n202252,3\n202301,2\n"), "when\n202302\n");
  EXPECT_EQ(next_time("v\n1\n3\n2\n"), "step\n4\n");
  EXPECT_EQ(next_time("depth,v\n-0.5,1\n-0.4,3\n-0.3,2\n"), "depth\n-0.2\n");

  files.write("t.csv", "t,v\n2024-03-30 09:00+01:00,1\n2024-03-31 09:00+02:00,3\n2024-04-01 09:00+02:00,2\n");
  EXPECT_THAT(krig("forecast t.csv --horizon 1").err, HasSubstr("offset from UTC"));
  files.write("t.csv", "a,b,v\n1,2,3\n2,3,4\n");
  expect_failure("forecast t.csv --horizon 1", 1, "name it with --time");
  files.write("t.csv", "year,month,day,v\n2023,2,28,3\n2023,2,29,4\n");
  expect_failure("forecast t.csv --horizon 1", 1, "no such day");
  expect_failure("forecast t.csv", 2, "--horizon");
}

TEST_F(WholeJobs, ManySeriesAreEachForecastAlone) {
  write_table("all.csv", "shop,week,units", 41, [&](int i) {
    return fmt::format("{},{},{}", i == 40 ? "new" : i % 2 == 0 ? "=a" : "b", i / 2, 20 + i + normal());
  });
  const Outcome all = krig("forecast all.csv --by shop --horizon 2");
  EXPECT_THAT(all.cells("shop"), ElementsAre("'=a", "'=a", "b", "b"));
  EXPECT_THAT(all.err, HasSubstr("left out 1 series"));
  shell("grep -E '^(shop|b)' all.csv > b.csv");
  EXPECT_EQ(krig("forecast b.csv --horizon 2").numbers("mean").back(), all.numbers("mean").back());
  EXPECT_THAT(krig("forecast all.csv --horizon 2").err, HasSubstr("--by"));
  EXPECT_EQ(krig("forecast all.csv --by shop --horizon 2 --backtest --json").json()["better_than_naive"], 2);
}

TEST_F(WholeJobs, AShortPeriodAndSwappedTermsAreFound) {
  EXPECT_THAT(krig("fit tables/lightcurve.csv --inputs day --kernel 'periodic()' -o m.krig").out,
              HasSubstr("period=0.617"));
  EXPECT_LT(krig("score m.krig --loo --json").json()["rmse"], 0.03);
  const Json fit = krig(
                       "fit tables/daily-train.csv --kernel "
                       "'matern()+periodic(period=fixed(365.25))*matern()' -o m.krig --json")
                       .json();
  EXPECT_NEAR(fit["log_marginal_likelihood"], -2529.66, 2);
  EXPECT_NEAR(krig("score m.krig tables/daily-test.csv --json").json()["rmse"], 3.1233, 0.31);
}

TEST_F(WholeJobs, TheDateLineIsNoEdge) {
  EXPECT_THAT(krig("fit tables/dateline.csv -o m.krig").err, HasSubstr("--lonlat lon,lat"));
  krig("fit tables/dateline.csv --lonlat lon,lat -o m.krig");
  files.write("at.csv", "lon,lat\n180,-20\n-180,-20\n");
  const Numbers means = krig("predict m.krig at.csv").numbers("mean");
  EXPECT_NEAR(means[0], means[1], 1e-9);
  EXPECT_NEAR(means[0], 10.5, 0.2);
  const Numbers longitudes = krig("predict m.krig --grid 3x2").numbers("lon");
  EXPECT_LT(longitudes[2] - longitudes[0], 40);
  expect_failure("fit tables/dateline.csv --lonlat lat,lon -o m.krig", 1, "the longitude comes first");
}

TEST_F(WholeJobs, ADiagonalGrainIsFoundSimulatedAndChecked) {
  const Json fit = krig("fit examples/ridges.csv --kernel auto -o m.krig --json").json();
  EXPECT_THAT(fit["candidates"][0]["name"], HasSubstr("rotated"));
  const double rmse = krig("score m.krig --loo --json").json()["rmse"];
  EXPECT_LT(rmse, 1.2 * 0.0893);  // That of a fit to columns that were turned beforehand
  EXPECT_NEAR(krig("score m.krig --folds 70 --json").json()["rmse"], rmse, 1e-7);
  const Outcome rows = krig("score m.krig --folds 4 --blocks --residuals");
  EXPECT_EQ(rows.numbers("observed"), shell("cat examples/ridges.csv").numbers("z"));
  EXPECT_EQ(std::ranges::max(rows.numbers("fold")), 4);

  const Outcome grid = krig("predict m.krig --grid 3 --bounds x=0:10 y=9 --samples 400");
  EXPECT_THAT(grid.numbers("x"), ElementsAre(0, 5, 10));
  double squares = 0;
  for (int j = 1; j <= 400; ++j)
    squares += std::pow(grid.numbers(fmt::format("sample_{}", j))[0] - grid.numbers("mean")[0], 2);
  EXPECT_NEAR(squares / 400 / grid.numbers("variance")[0], 1, 0.25);
  expect_failure("predict m.krig --grid 4000", 2, "10 million");
  expect_failure("score m.krig --folds 71", 1, "from 2 to 70 folds");
}

}  // namespace
}  // namespace krig::test
