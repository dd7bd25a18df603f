// Resizes an 8-bit, three-channel frame by area, reading it once.
#include <algorithm>
#include <cmath>
#include <vector>

#include "api.h"
#include "simd.h"

namespace cluie {
namespace {

using Pixel = float __attribute__((vector_size(16)));  // three channels and a spare

using Levels = int32_t __attribute__((vector_size(16)));
constexpr int kRowUnits = 256;  // the weights of one output row sum to this, so that their products fit 16 bits
constexpr int kRowsAtOnce = 5;

// Sums the frame's rows that cover output row `y`. Rounding the edges, not the weights, keeps flat colours exact.
void sum_rows(const uint8_t* frame, int height, ptrdiff_t stride, int bytes, int y, int out_height,
              uint16_t* __restrict sums) {
  const auto edge = [&](int64_t row) {
    const int64_t inside = std::clamp<int64_t>(row * out_height - int64_t(y) * height, 0, height);
    return (inside * kRowUnits + height / 2) / height;
  };
  std::fill_n(sums, bytes, 0);
  const int end = ceil_div(int64_t(y + 1) * height, out_height);
  for (int row = int64_t(y) * height / out_height; row < end; row += kRowsAtOnce) {
    const uint8_t* lines[kRowsAtOnce];
    uint16_t weights[kRowsAtOnce];
    for (int i = 0; i < kRowsAtOnce; ++i) {
      lines[i] = frame + std::min(row + i, end - 1) * stride;
      weights[i] = edge(row + i + 1) - edge(row + i);
    }
    const auto add = [&](int first, int count) {
      for (int x = first; x < first + count; ++x) {
        uint16_t sum = sums[x];
        for (int i = 0; i < kRowsAtOnce; ++i) sum += uint16_t(lines[i][x] * weights[i]);
        sums[x] = sum;
      }
    };
    int x = 0;
    for (; x + kCacheLine <= bytes; x += kCacheLine) {
      for (int i = 0; i < kRowsAtOnce; ++i) __builtin_prefetch(lines[i] + x + kRowsAtOnce * stride);
      add(x, kCacheLine);
    }
    add(x, bytes - x);
  }
}

void shrink(const uint8_t* frame, int height, int width, ptrdiff_t stride, int out_height, int out_width,
            uint8_t* out) {
  struct Span {
    int first, last;
    float first_cut, last_cut;  // the parts of its end pixels that lie outside
  };
  const double scale = double(width) / out_width;
  std::vector<Span> spans;
  for (int64_t x = 0; x < out_width; ++x) {
    const int first = x * width / out_width, last = ceil_div((x + 1) * width, out_width) - 1;
    spans.push_back({first, last, float(x * scale - first), float(last + 1 - (x + 1) * scale)});
  }
  std::vector<uint16_t> sums(3 * width);
  std::vector<float> line(3 * width + 1);
  const float normaliser = 1 / (scale * kRowUnits);
  for (int y = 0; y < out_height; ++y) {
    sum_rows(frame, height, stride, 3 * width, y, out_height, sums.data());
    std::copy(sums.begin(), sums.end(), line.begin());
    const auto pixel = [&](int x) { return load<Pixel>(&line[3 * x]); };
    for (const Span span : spans) {
      Pixel total = -span.first_cut * pixel(span.first) - span.last_cut * pixel(span.last);
      int x = span.first;
      for (; x + 3 <= span.last; x += 4) total += (pixel(x) + pixel(x + 1)) + (pixel(x + 2) + pixel(x + 3));
      for (; x <= span.last; ++x) total += pixel(x);
      const Levels levels = __builtin_convertvector(total * normaliser + 0.5f, Levels);
      for (int c = 0; c < 3; ++c) *out++ = std::min(levels[c], 255);
    }
  }
}

}  // namespace
}  // namespace cluie

// Rows start `stride` bytes apart.
CLUIE_API int cluie_shrink(const uint8_t* frame, int height, int width, int stride, int out_height, int out_width,
                           uint8_t* out) {
  return cluie::guarded([&] {
    cluie::require(height > 0 && width > 0 && out_height > 0 && out_width > 0, "expected sizes above 0");
    cluie::shrink(frame, height, width, stride, out_height, out_width, out);
  });
}
