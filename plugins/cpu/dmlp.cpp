#include "dmlp.h"

#include <vector>

#include "depthwise.h"
#include "rows.h"

namespace cluie {

void channel_minima(const float* x, int count, int channels, float* minima) {
  for (int first = 0; first < count; first += kLanes) {
    const Vec lowest = RowGroup(x + size_t(first) * channels, count - first, channels).minima();
    for (int i = 0; i < std::min(kLanes, count - first); ++i) minima[first + i] = lowest[i];
  }
}

void DarkResponse::compute(const float* minima, int height, int width) {
  const size_t tokens = size_t(height) * width;
  float* means = means_.reserve(tokens + kLanes);
  float* __restrict sums = column_sums_.reserve(width + 2) + 1;
  sums[width] = 0;
  for (int y = 0; y < height; ++y) {
    const int top = std::max(y - 1, 0), rows = std::min(y + 2, height) - top;
    std::copy_n(minima + size_t(top) * width, width, sums);
    for (int row = top + 1; row < top + rows; ++row) {
      for (int x = 0; x < width; ++x) sums[x] += minima[size_t(row) * width + x];
    }
    float* __restrict line = means + size_t(y) * width;
    for (int x = 0; x < width; ++x) line[x] = (sums[x - 1] + sums[x] + sums[x + 1]) / (3 * rows);
    for (const int x : {0, width - 1}) {
      line[x] = (sums[x - 1] + sums[x] + sums[x + 1]) / (std::min(width, 2) * rows);
    }
  }
  std::fill_n(means + tokens, kLanes, means[0]);
  Vec low = splat(means[0]), high = low;
  for (size_t i = 0; i < tokens; i += kLanes) {
    low = min(low, load(means + i));
    high = max(high, load(means + i));
  }
  float highest = lowest_ = means[0];
  for (int i = 0; i < kLanes; ++i) lowest_ = std::min(lowest_, low[i]), highest = std::max(highest, high[i]);
  inverse_range_ = 1.f / (highest - lowest_ + kEpsilon);
}

void dmlp_span(const float* x, Shape shape, const DmlpWeights& weights, const DarkResponse& dark, int first,
               int count, float* out) {
  constexpr int kPiece = 64;  // tokens
  const size_t channels = shape.channels;
  for (int start = first; start < first + count; start += kPiece) {
    const int length = std::min(kPiece, first + count - start);
    float strengths[kPiece];
    for (int i = 0; i < length; ++i) strengths[i] = weights.scale * dark.modulation(start + i);
    const float* strength = strengths;
    convolve_depthwise(x, shape, weights.taps, weights.window, start, length, [=](size_t token, int c, auto local) {
      const auto own = load<decltype(local)>(x + token * channels + c);
      store(out + (token - first) * channels + c, own + strength[token - start] * local);
    });
  }
}

void dmlp(const float* x, Shape shape, const DmlpWeights& weights, float* out, Pool& pool) {
  std::vector<float> minima(shape.tokens());
  channel_minima(x, shape.tokens(), shape.channels, minima.data());
  DarkResponse dark;
  dark.compute(minima.data(), shape.height, shape.width);
  pool.run(shape.height, [&](int row, int) {
    const int first = row * shape.width;
    dmlp_span(x, shape, weights, dark, first, shape.width, out + size_t(first) * shape.channels);
  });
}

}  // namespace cluie
