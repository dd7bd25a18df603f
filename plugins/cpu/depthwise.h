// Depth-wise convolution with zero padding (Eq. 10), a strip of tokens at a time in registers.
#pragma once

#include <algorithm>
#include <type_traits>

#include "shape.h"
#include "simd.h"

namespace cluie {

constexpr int kStrip = 8;  // tokens of one row

// Calls body(std::integral_constant<int, window>).
template <class Body>
CLUIE_INLINE void with_window(int window, Body body) {
  if (window == 3) body(std::integral_constant<int, 3>{});
  if (window == 5) body(std::integral_constant<int, 5>{});
  if (window == 7) body(std::integral_constant<int, 7>{});
}

template <int kWindow, bool kAtEdge, class Emit>
CLUIE_INLINE void convolve_strip(const float* x, Shape shape, const float* taps, int row, int column, int count,
                                 Emit emit) {
  constexpr int kReach = kWindow / 2;
  const ptrdiff_t channels = shape.channels;
  const int top = std::max(0, kReach - row), bottom = std::min(kWindow, shape.height + kReach - row);
  const size_t token = size_t(row) * shape.width + column;
  each_vector(channels, [&](ptrdiff_t c, auto lanes) CLUIE_INLINE_LAMBDA {
    using V = decltype(lanes);
    V sums[kStrip] = {};
    for (int dy = top; dy < bottom; ++dy) {
      const float* line = x + (token + ptrdiff_t(dy - kReach) * shape.width) * channels + c;
      V tap[kWindow];
      CLUIE_UNROLL
      for (int dx = 0; dx < kWindow; ++dx) tap[dx] = load<V>(taps + (dy * kWindow + dx) * channels + c);
      CLUIE_UNROLL
      for (int at = -kReach; at < kStrip + kReach; ++at) {
        if (kAtEdge && unsigned(column + at) >= unsigned(shape.width)) continue;
        const V input = load<V>(line + at * channels);
        CLUIE_UNROLL
        for (int dx = 0; dx < kWindow; ++dx) {
          const int target = at + kReach - dx;
          if (target >= 0 && target < kStrip) sums[target] += input * tap[dx];
        }
      }
    }
    CLUIE_UNROLL
    for (int i = 0; i < kStrip; ++i) {
      if (!kAtEdge || i < count) emit(token + i, c, sums[i]);
    }
  });
}

// Calls emit(token, channel, response) for the tokens [first, first + count).
template <class Emit>
CLUIE_INLINE void convolve_depthwise(const float* x, Shape shape, const float* taps, int window, int first,
                                     int count, Emit emit) {
  with_window(window, [=](auto size) {
    constexpr int kWindow = decltype(size)::value;
    int row = first / shape.width, column = first % shape.width;
    for (int left = count; left > 0;) {
      const int strip = std::min({kStrip, left, shape.width - column});
      if (strip == kStrip && column >= kWindow / 2 && column + kStrip + kWindow / 2 <= shape.width) {
        convolve_strip<kWindow, false>(x, shape, taps, row, column, strip, emit);
      } else {
        convolve_strip<kWindow, true>(x, shape, taps, row, column, strip, emit);
      }
      left -= strip;
      column += strip;
      if (column == shape.width) column = 0, ++row;
    }
  });
}

}  // namespace cluie
