// Where a run's time goes, for `cluie bench`.
#pragma once

#include <chrono>
#include <vector>

namespace cluie {

enum Part { kProducts, kReorder, kScan, kDmlp, kNorms, kConvolutions, kParts };

// Charges the time since the last lap to a part. It reads no clock unless it is given somewhere to add to.
class Stopwatch {
 public:
  explicit Stopwatch(double* seconds) : seconds_(seconds) {
    if (seconds_) last_ = Clock::now();
  }

  void lap(Part part, double weight = 1) {
    if (!seconds_) return;
    const Clock::time_point now = Clock::now();
    seconds_[part] += weight * std::chrono::duration<double>(now - last_).count();
    last_ = now;
  }

 private:
  using Clock = std::chrono::steady_clock;
  double* seconds_;
  Clock::time_point last_;
};

// Core-seconds by part. A phase that is all one part is charged for every thread, the idle ones too.
class Profile {
 public:
  void begin(int threads, bool enabled) { threads_.assign(enabled ? threads : 0, {}); }
  Stopwatch watch(int thread = 0) { return Stopwatch(threads_.empty() ? nullptr : threads_[thread].seconds); }

  double total(int part) const {
    double sum = 0;
    for (const Thread& thread : threads_) sum += thread.seconds[part];
    return sum;
  }

 private:
  struct alignas(64) Thread {
    double seconds[kParts];
  };
  std::vector<Thread> threads_;
};

}  // namespace cluie
