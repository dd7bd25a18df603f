// The most FP32 multiply-adds that the cores can do with this instruction set: what `cluie bench` takes as the floor.
#include "api.h"
#include "pool.h"
#include "simd.h"

namespace cluie {
namespace {

// Independent of each other, more than the units' latency needs, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 12;
#endif

float run_chains(int steps, float factor) {
  Wide chains[kChains];
  const Wide scale = splat<Wide>(factor);
  CLUIE_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = splat<Wide>(i + 2);
  for (int step = 0; step < steps; ++step) {
    CLUIE_UNROLL
    for (int i = 0; i < kChains; ++i) chains[i] += chains[i] * scale;
  }
  Wide total{};
  CLUIE_UNROLL
  for (int i = 0; i < kChains; ++i) total += chains[i];
  return sum_lanes(fold(total));
}

}  // namespace
}  // namespace cluie

// Does about `flop` operations, shared between the threads. `sums` gets one float from each, so none is optimised away.
CLUIE_API int cluie_multiply_adds(float flop, float factor, int threads, float* sums) {
  using namespace cluie;
  return guarded([&] {
    constexpr int kSteps = 20000;  // a task
    const int tasks = flop / (2.f * kChains * kWideLanes * kSteps) + 0.5f;
    Pool(threads).run(tasks, [&](int, int thread) { sums[thread] += run_chains(kSteps, factor); });
  });
}
