#include "convolution.h"

namespace cluie {
namespace {

// One dimension of the input transform, for the points 0, 1, -1, 2, -2 and infinity.
template <class V>
CLUIE_INLINE std::array<V, 6> scatter(const std::array<V, 6>& d) {
  const V even = d[4] - 4.f * d[2], odd = d[3] - 4.f * d[1], far_even = d[4] - d[2], far_odd = d[3] - d[1];
  return {far_even + 4.f * (d[0] - d[2]), even + odd, even - odd, far_even + 2.f * far_odd, far_even - 2.f * far_odd,
          d[5] - d[3] - 4.f * far_odd};
}

}  // namespace

// Always in FP32: the transforms would magnify the rounding of 16-bit integers a hundredfold.
Convolution::Convolution(Parameters& parameters, int inputs, int outputs)
    : zeros_(ceil_div(inputs, kChannelMultiple) * kChannelMultiple) {
  constexpr double kSpread[kSpan][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 24}};  // 24ths
  const float* taps = parameters.take(size_t(outputs) * inputs * 9);
  for (int point = 0; point < kPoints; ++point) {
    const double *down = kSpread[point / kSpan], *across = kSpread[point % kSpan];
    const int width = ceil_div(outputs, kChannelMultiple) * kChannelMultiple;
    matrices_[point].pack(zeros_.size(), width, false, [&](int k, int n) {
      if (k >= inputs || n >= outputs) return 0.f;
      const float* filter = taps + (size_t(n) * inputs + k) * 9;
      double sum = 0;
      for (int tap = 0; tap < 9; ++tap) sum += down[tap / 3] * across[tap % 3] * filter[tap];
      return float(sum / (24 * 24));
    });
  }
}

void Convolution::transform_input(const float* x, Shape shape, int top, int left, float* out, size_t plane) const {
  const float* pixels[kSpan][kSpan];
  for (int i = 0; i < kSpan; ++i) {
    for (int j = 0; j < kSpan; ++j) {
      const int row = top + i - 1, column = left + j - 1;
      const bool inside = unsigned(row) < unsigned(shape.height) && unsigned(column) < unsigned(shape.width);
      pixels[i][j] = inside ? x + (size_t(row) * shape.width + column) * shape.channels : zeros_.data();
    }
  }
  each_vector(shape.channels, [&](ptrdiff_t c, auto lanes) CLUIE_INLINE_LAMBDA {
    using V = decltype(lanes);
    std::array<V, kSpan> rows[kSpan];
    CLUIE_UNROLL
    for (int j = 0; j < kSpan; ++j) {
      const auto at = [&](int i) CLUIE_INLINE_LAMBDA { return load<V>(pixels[i][j] + c); };
      const auto column = scatter<V>({at(0), at(1), at(2), at(3), at(4), at(5)});
      CLUIE_UNROLL
      for (int i = 0; i < kSpan; ++i) rows[i][j] = column[i];
    }
    CLUIE_UNROLL
    for (int i = 0; i < kSpan; ++i) {
      const auto points = scatter<V>(rows[i]);
      CLUIE_UNROLL
      for (int j = 0; j < kSpan; ++j) store(out + (kSpan * i + j) * plane + c, points[j]);
    }
  });
}

}  // namespace cluie
