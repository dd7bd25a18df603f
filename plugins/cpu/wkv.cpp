#include "wkv.h"

#include <vector>

namespace cluie {
namespace {

// A larger decay already leaves nothing of the previous token, and would cost the keys their precision.
constexpr float kMaxDecay = 1024.f;

WkvState<Vec> empty_state() { return {Vec{}, Vec{}, splat(-1e30f)}; }

}  // namespace

void WkvScan::prepare(const WkvInput& input, Pool& pool) {
  input_ = input;
  float* decay = decay_.reserve(input.channels);
  for (int c = 0; c < input.channels; ++c) decay[c] = std::min(input.decay[c], kMaxDecay);
  states_.reserve(chunks() * 3 * pitch());
  pool.run(chunks(), [&](int chunk, int) {
    for (int c = 0; c < input.channels; c += kLanes) empty_state().write(states(chunk) + c, pitch());
    visit<true>(chunk, [](int, size_t, int, const auto&, auto) {});
  });
  chain();
}

// Replaces each chunk's own sums with the state that precedes it.
void WkvScan::chain() {
  for (int c = 0; c < input_.channels; c += kLanes) {
    const Vec fall = load(decay_.data() + c) * float(kChunk);
    WkvState<Vec> carried = empty_state();
    for (int chunk = 0; chunk < chunks(); ++chunk) {
      const auto own = WkvState<Vec>::read(states(chunk) + c, pitch());
      carried.write(states(chunk) + c, pitch());
      // Whatever rounding takes from the new peak goes into the two factors.
      const Vec peak = max(carried.peak, own.peak) - fall;
      const Vec older = exp((carried.peak - peak) - fall), newer = exp((own.peak - peak) - fall);
      carried = {carried.numerator * older + own.numerator * newer,
                 carried.denominator * older + own.denominator * newer, peak};
    }
  }
}

// Eq. 8 is y[i] = (1 - s[i]) y[i-1] + s[i] v[i] with s the shares, so the way back needs no exponential.
// With P(j, i) the product of 1 - s over j < l <= i, it carries, from the last token to the first,
//   pull[j]  = sum over i >= j of g[i] P(j, i)    and    drift[j] = sum over i > j of g[i] P(j, i) (y[j] - y[i]).
void wkv_backward(const WkvGradients& a, const int32_t* order, int tokens, int channels) {
  struct Carry {
    Vec pull, drift, y, drift_sum;
  };
  std::vector<Carry> carries(channels / kLanes, Carry{});
  for (int i = tokens - 1; i >= 0; --i) {
    const size_t row = size_t(order[i]) * channels;
    Carry* next = carries.data();
    for (int c = 0; c < channels; c += kLanes, ++next) {
      const Vec y = load(a.y + row + c), share = load(a.shares + row + c);
      const Vec drift = next->drift + next->pull * (y - next->y);
      const Vec pull = next->pull + load(a.grad_y + row + c);
      store(a.grad_values + row + c, share * pull);
      store(a.grad_keys + row + c, share * (pull * (load(a.values + row + c) - y) + drift));
      *next = {pull - share * pull, drift - share * drift, y, next->drift_sum + drift};
      if (i % kChunk == 0) {  // summed in two tiers, which keeps long sums accurate
        store(a.grad_decay + c, load(a.grad_decay + c) - next->drift_sum);
        next->drift_sum = Vec{};
      }
    }
  }
}

}  // namespace cluie
