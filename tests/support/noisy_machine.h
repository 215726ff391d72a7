// A machine that drifts, has noise with a long tail on the slow side, and now and then doubles a run's time.
#pragma once

#include <cmath>
#include <random>
#include <vector>

namespace skewless::test {

class NoisyMachine {
 public:
  explicit NoisyMachine(double noise) : noise_(noise) {}

  // Two runs in a random order, of which the second side's does `percent` more work.
  void add_round(std::vector<double>& before, std::vector<double>& after, double percent) {
    const bool in_order = uniform_(random_) < 0.5;
    const double first = run();
    const double second = run();
    before.push_back(in_order ? first : second);
    after.push_back((in_order ? second : first) * (1 + percent / 100));
  }

 private:
  double run() {
    const double drift = 1 + 0.2 * std::sin(++runs_ / 30);
    const double outlier = uniform_(random_) < 0.05 ? 1 + uniform_(random_) : 1;
    return drift * outlier * (1 + noise_ * skewed_(random_));
  }

  double noise_;
  std::mt19937_64 random_{1};
  std::uniform_real_distribution<> uniform_;
  std::lognormal_distribution<> skewed_{0, 0.6};
  double runs_ = 0;
};

}  // namespace skewless::test
