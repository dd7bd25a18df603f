// Dark-response modulated local propagation, Eq. 10 to 15.
#pragma once

#include "buffer.h"
#include "pool.h"
#include "shape.h"

namespace cluie {

struct DmlpWeights {
  const float* taps;  // (window, window, channels)
  int window;         // 3, 5 or 7
  float scale;
};

// Eq. 12 for `count` tokens.
void channel_minima(const float* x, int count, int channels, float* minima);

// Eq. 13 and 14.
class DarkResponse {
 public:
  static constexpr float kEpsilon = 1e-6f;

  void compute(const float* minima, int height, int width);
  float modulation(size_t token) const { return 1.f - (means_.data()[token] - lowest_) * inverse_range_; }
  float inverse_range() const { return inverse_range_; }
  const float* means() const { return means_.data(); }

 private:
  Buffer<float> means_, column_sums_;
  float lowest_ = 0, inverse_range_ = 0;
};

// Eq. 10 and 15 for the tokens [first, first + count); `out` holds just those.
void dmlp_span(const float* x, Shape shape, const DmlpWeights& weights, const DarkResponse& dark, int first,
               int count, float* out);

void dmlp(const float* x, Shape shape, const DmlpWeights& weights, float* out, Pool& pool);

// Writes `grad_x`, and adds to `grad_taps` and `grad_scale`.
void dmlp_backward(const float* x, Shape shape, const DmlpWeights& weights, const float* grad_out,
                   float* grad_x, float* grad_taps, float* grad_scale);

}  // namespace cluie
