#include "convolution.h"

namespace cluie {

Convolution::Convolution(Parameters& parameters, int inputs, int outputs)
    : zeros_(ceil_div(inputs, kChannelMultiple) * kChannelMultiple) {
  constexpr float kSpread[4][3] = {{1, 0, 0}, {.5f, .5f, .5f}, {.5f, -.5f, .5f}, {0, 0, 1}};
  const float* taps = parameters.take(size_t(outputs) * inputs * 9);
  for (int point = 0; point < kPoints; ++point) {
    const float *down = kSpread[point / 4], *across = kSpread[point % 4];
    const int width = ceil_div(outputs, kChannelMultiple) * kChannelMultiple;
    matrices_[point].pack(zeros_.size(), width, parameters.integers(), [&](int k, int n) {
      if (k >= inputs || n >= outputs) return 0.f;
      const float* filter = taps + (size_t(n) * inputs + k) * 9;
      float sum = 0;
      for (int tap = 0; tap < 9; ++tap) sum += down[tap / 3] * across[tap % 3] * filter[tap];
      return sum;
    });
  }
}

void Convolution::transform_input(const float* x, Shape shape, int top, int left, float* out, size_t plane) const {
  const float* pixels[4][4];
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      const int row = top + i - 1, column = left + j - 1;
      const bool inside = unsigned(row) < unsigned(shape.height) && unsigned(column) < unsigned(shape.width);
      pixels[i][j] = inside ? x + (size_t(row) * shape.width + column) * shape.channels : zeros_.data();
    }
  }
  each_vector(shape.channels, [&](ptrdiff_t c, auto lanes) CLUIE_INLINE_LAMBDA {
    using V = decltype(lanes);
    V rows[4][4];
    CLUIE_UNROLL
    for (int j = 0; j < 4; ++j) {
      const auto at = [&](int i) { return load<V>(pixels[i][j] + c); };
      rows[0][j] = at(0) - at(2);
      rows[1][j] = at(1) + at(2);
      rows[2][j] = at(2) - at(1);
      rows[3][j] = at(1) - at(3);
    }
    CLUIE_UNROLL
    for (int i = 0; i < 4; ++i) {
      float* point = out + 4 * i * plane + c;
      store(point, rows[i][0] - rows[i][2]);
      store(point + plane, rows[i][1] + rows[i][2]);
      store(point + 2 * plane, rows[i][2] - rows[i][1]);
      store(point + 3 * plane, rows[i][1] - rows[i][3]);
    }
  });
}

}  // namespace cluie
