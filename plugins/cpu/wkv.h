// WKV (Eq. 8 and 9) as a chunked scan: sum each chunk, chain the sums, then walk each chunk from its state.
#pragma once

#include <algorithm>

#include "buffer.h"
#include "pool.h"
#include "simd.h"

namespace cluie {

constexpr int kChunk = 64;  // tokens

struct WkvInput {
  const float* keys;    // token t's row starts at t * stride
  const float* values;
  size_t stride;
  const float* decay;   // (channels)
  const int32_t* order;
  int tokens;
  int channels;
};

// Eq. 8's two sums, both divided by e^peak. In memory the three members lie `pitch` floats apart.
template <class V>
struct WkvState {
  V numerator, denominator, peak;

  static CLUIE_INLINE WkvState read(const float* from, ptrdiff_t pitch) {
    return {load<V>(from), load<V>(from + pitch), load<V>(from + 2 * pitch)};
  }

  CLUIE_INLINE void write(float* to, ptrdiff_t pitch) const {
    store(to, numerator), store(to + pitch, denominator), store(to + 2 * pitch, peak);
  }

  // Takes in one token and returns its weight. `key` includes the decay since the chunk began: subtracting
  // the decay from the peak at every token would round a small one away.
  CLUIE_INLINE V absorb(V key, V value) {
    const V smaller = exp(minus_abs(key - peak));
    const V kept = key > peak ? smaller : splat<V>(1.f);
    const V weight = key > peak ? splat<V>(1.f) : smaller;
    numerator = numerator * kept + weight * value;
    denominator = denominator * kept + weight;
    peak = max(peak, key);
    return weight;
  }
};

class WkvScan {
 public:
  // Finds the state at the start of every chunk. The input's arrays must outlive the calls to walk().
  void prepare(const WkvInput& input, Pool& pool);

  int chunks() const { return ceil_div(input_.tokens, kChunk); }
  int length(int chunk) const { return std::min(kChunk, input_.tokens - chunk * kChunk); }
  const int32_t* tokens(int chunk) const { return input_.order + chunk * kChunk; }

  // Calls emit(position, token, channel, state, weight) over one chunk, once per prepare(). The result is the
  // state's numerator over its denominator, and `weight` is the token's own part of that denominator.
  template <class Emit>
  CLUIE_INLINE void walk(int chunk, Emit emit) {
    visit<false>(chunk, emit);
  }

 private:
  ptrdiff_t pitch() const { return ceil_div(input_.channels, kWideLanes) * kWideLanes; }
  float* states(int chunk) const { return states_.data() + chunk * 3 * pitch(); }
  void chain();

  template <bool kLookingAhead, class Visit>
  CLUIE_INLINE void visit(int chunk, Visit on_token) {
    constexpr int kLookAhead = 12;  // tokens
    const WkvInput in = input_;
    const int32_t* order = tokens(chunk);
    const int count = length(chunk), remaining = in.tokens - chunk * kChunk;
    const float* decay = decay_.data();
    float* const kept = states(chunk);
    const ptrdiff_t apart = pitch();
    for (int position = 0; position < count; ++position) {
      if (kLookingAhead && position + kLookAhead < remaining) {
        prefetch(in.keys + order[position + kLookAhead] * in.stride, in.channels);
        prefetch(in.values + order[position + kLookAhead] * in.stride, in.channels);
      }
      const size_t token = order[position], row = token * in.stride;
      const float elapsed = position + 1;
      each_vector(in.channels, [&](ptrdiff_t c, auto lanes) CLUIE_INLINE_LAMBDA {
        using V = decltype(lanes);
        auto state = WkvState<V>::read(kept + c, apart);
        const V key = load<V>(in.keys + row + c) + elapsed * load<V>(decay + c);
        const V weight = state.absorb(key, load<V>(in.values + row + c));
        state.write(kept + c, apart);
        on_token(position, token, c, state, weight);
      });
    }
  }

  WkvInput input_{};
  Buffer<float> decay_;
  Buffer<float> states_;
};

// All arrays are (tokens, channels) but `grad_decay`, (channels), which is added to.
struct WkvGradients {
  const float *values, *y, *shares, *grad_y;
  float *grad_keys, *grad_values, *grad_decay;
};

void wkv_backward(const WkvGradients& arrays, const int32_t* order, int tokens, int channels);

}  // namespace cluie
