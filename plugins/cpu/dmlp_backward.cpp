#include <vector>

#include "depthwise.h"
#include "dmlp.h"

namespace cluie {
namespace {

template <int kWindow>
void add_tap_gradients(const float* x, Shape shape, const float* grad_local, float* grad_taps) {
  constexpr int kReach = kWindow / 2;
  const ptrdiff_t channels = shape.channels;
  for (int y = 0; y < shape.height; ++y) {
    for (int dy = std::max(0, kReach - y); dy < std::min(kWindow, shape.height + kReach - y); ++dy) {
      const float* grads = grad_local + y * channels * shape.width;
      const float* inputs = x + (y + dy - kReach) * channels * shape.width;
      for (int c = 0; c < channels; c += kLanes) {
        Vec sums[kWindow] = {};
        for (int column = 0; column < shape.width; ++column) {
          const Vec grad = load(grads + column * channels + c);
          CLUIE_UNROLL
          for (int dx = 0; dx < kWindow; ++dx) {
            const int source = column + dx - kReach;
            if (unsigned(source) < unsigned(shape.width)) sums[dx] += grad * load(inputs + source * channels + c);
          }
        }
        for (int dx = 0; dx < kWindow; ++dx) {
          float* target = grad_taps + (dy * kWindow + dx) * channels + c;
          store(target, load(target) + sums[dx]);
        }
      }
    }
  }
}

// Back through Eq. 14, 13 and 12: `grads` comes in as the gradient of the modulation.
void add_dark_gradients(const float* x, Shape shape, const DarkResponse& dark, const std::vector<float>& minima,
                        std::vector<float>& grads, float* grad_x) {
  double grad_lowest = 0, grad_highest = 0;
  for (int token = 0; token < shape.tokens(); ++token) {
    grads[token] *= -dark.inverse_range();
    grad_lowest -= grads[token] * dark.modulation(token);
    grad_highest -= grads[token] * (1.f - dark.modulation(token));
  }
  const auto [lowest, highest] = std::minmax_element(dark.means(), dark.means() + shape.tokens());
  grads[lowest - dark.means()] += grad_lowest;
  grads[highest - dark.means()] += grad_highest;

  std::vector<float> grad_minima(shape.tokens());
  for (int y = 0; y < shape.height; ++y) {
    const int top = std::max(y - 1, 0), bottom = std::min(y + 2, shape.height);
    for (int column = 0; column < shape.width; ++column) {
      const int left = std::max(column - 1, 0), right = std::min(column + 2, shape.width);
      const float part = grads[y * shape.width + column] / ((bottom - top) * (right - left));
      for (int v = top; v < bottom; ++v) {
        for (int u = left; u < right; ++u) grad_minima[v * shape.width + u] += part;
      }
    }
  }
  for (size_t token = 0; token < minima.size(); ++token) {
    for (size_t at = token * shape.channels; at < (token + 1) * shape.channels; at += kLanes) {
      store(grad_x + at, load(grad_x + at) + (load(x + at) == minima[token] ? splat(grad_minima[token]) : Vec{}));
    }
  }
}

}  // namespace

void dmlp_backward(const float* x, Shape shape, const DmlpWeights& weights, const float* grad_out,
                   float* grad_x, float* grad_taps, float* grad_scale) {
  const int tokens = shape.tokens(), window = weights.window;
  const size_t channels = shape.channels;
  std::vector<float> minima(tokens);
  channel_minima(x, tokens, channels, minima.data());
  DarkResponse dark;
  dark.compute(minima.data(), shape.height, shape.width);

  std::vector<Vec> agreement(tokens, Vec{});  // of the local response with the gradient
  convolve_depthwise(x, shape, weights.taps, window, 0, tokens, [&](size_t token, int c, auto local) {
    agreement[token] += fold(local * load<decltype(local)>(grad_out + token * channels + c));
  });
  std::vector<float> grad_modulation(tokens), grad_local(shape.size());
  double scale_sum = 0;
  for (int token = 0; token < tokens; ++token) {
    const float dot = sum_lanes(agreement[token]), modulation = dark.modulation(token);
    scale_sum += dot * modulation;
    grad_modulation[token] = dot * weights.scale;
    for (size_t at = token * channels; at < (token + 1) * channels; at += kLanes) {
      store(&grad_local[at], load(grad_out + at) * (modulation * weights.scale));
    }
  }
  *grad_scale += scale_sum;

  std::vector<float> flipped(window * window * channels);
  for (int tap = 0; tap < window * window; ++tap) {
    std::copy_n(weights.taps + tap * channels, channels, flipped.end() - (tap + 1) * channels);
  }
  convolve_depthwise(grad_local.data(), shape, flipped.data(), window, 0, tokens, [=](size_t token, int c, auto sum) {
    store(grad_x + token * channels + c, load<decltype(sum)>(grad_out + token * channels + c) + sum);
  });
  with_window(window, [&](auto size) {
    add_tap_gradients<decltype(size)::value>(x, shape, grad_local.data(), grad_taps);
  });
  add_dark_gradients(x, shape, dark, minima, grad_modulation, grad_x);
}

}  // namespace cluie
