// Resizes an 8-bit image of one or three channels by area, reading it once.
#include <algorithm>
#include <vector>

#include "api.h"
#include "simd.h"

namespace cluie {
namespace {

using Pixel = float __attribute__((vector_size(16)));  // three channels and a spare
using Levels = int32_t __attribute__((vector_size(16)));

constexpr int kRowUnits = 256;  // the weights of one output row sum to this, so that their products fit 16 bits
constexpr int kRowsAtOnce = 5;

struct Source {
  const uint8_t* pixels;
  int height, width, channels;
  ptrdiff_t stride;
};

class Shrinker {
 public:
  Shrinker(Source source, int out_height, int out_width, uint8_t* out);

  void run();

 private:
  struct Span {
    int first, last;
    float first_cut, last_cut;  // the parts of its end pixels that lie outside
  };

  void sum_rows();
  void sum_pixels(uint8_t* out, float normaliser) const;
  void sum_samples(uint8_t* out, float normaliser) const;

  Source source_;
  int out_height_, next_ = 0;
  uint8_t* out_;
  std::vector<Span> spans_;
  std::vector<uint16_t> sums_;
  std::vector<float> line_;
};

Shrinker::Shrinker(Source source, int out_height, int out_width, uint8_t* out)
    : source_(source), out_height_(out_height), out_(out),
      sums_(source.channels * source.width), line_(sums_.size() + 1) {
  const double scale = double(source.width) / out_width;
  for (int64_t x = 0; x < out_width; ++x) {
    const int left = x * source.width / out_width, last = ceil_div((x + 1) * source.width, out_width) - 1;
    spans_.push_back({left, last, float(x * scale - left), float(last + 1 - (x + 1) * scale)});
  }
}

// Sums the rows that cover the next output row. Rounding the edges, not the weights, keeps flat colours exact.
void Shrinker::sum_rows() {
  const int height = source_.height, bytes = sums_.size(), end = ceil_div(int64_t(next_ + 1) * height, out_height_);
  const auto edge = [&](int64_t row) {
    const int64_t inside = std::clamp<int64_t>(row * out_height_ - int64_t(next_) * height, 0, height);
    return (inside * kRowUnits + height / 2) / height;
  };
  uint16_t* __restrict sums = sums_.data();
  std::fill_n(sums, bytes, 0);
  for (int row = int64_t(next_) * height / out_height_; row < end; row += kRowsAtOnce) {
    const uint8_t* lines[kRowsAtOnce];
    uint16_t weights[kRowsAtOnce];
    for (int i = 0; i < kRowsAtOnce; ++i) {
      lines[i] = source_.pixels + std::min(row + i, end - 1) * source_.stride;
      weights[i] = edge(row + i + 1) - edge(row + i);
    }
    const auto add = [&](int first, int count) {
      _Pragma("GCC ivdep")
      for (int x = first; x < first + count; ++x) {
        uint16_t sum = sums[x];
        for (int i = 0; i < kRowsAtOnce; ++i) sum += uint16_t(lines[i][x] * weights[i]);
        sums[x] = sum;
      }
    };
    int x = 0;
    for (const ptrdiff_t ahead = kRowsAtOnce * source_.stride; x + kCacheLine <= bytes; x += kCacheLine) {
      for (int i = 0; i < kRowsAtOnce; ++i) __builtin_prefetch(lines[i] + x + ahead);
      add(x, kCacheLine);
    }
    add(x, bytes - x);
  }
}

void Shrinker::sum_pixels(uint8_t* out, float normaliser) const {
  const auto pixel = [line = line_.data()](int x) { return load<Pixel>(line + 3 * x); };
  for (const Span span : spans_) {
    Pixel total = -span.first_cut * pixel(span.first) - span.last_cut * pixel(span.last);
    int x = span.first;
    for (; x + 3 <= span.last; x += 4) total += (pixel(x) + pixel(x + 1)) + (pixel(x + 2) + pixel(x + 3));
    for (; x <= span.last; ++x) total += pixel(x);
    const Levels levels = __builtin_convertvector(total * normaliser + 0.5f, Levels);
    for (int c = 0; c < 3; ++c) *out++ = std::min(levels[c], 255);
  }
}

void Shrinker::sum_samples(uint8_t* out, float normaliser) const {
  const float* line = line_.data();
  for (const Span span : spans_) {
    Pixel fours = {-span.first_cut * line[span.first], -span.last_cut * line[span.last]};
    int x = span.first;
    for (; x + 3 <= span.last; x += 4) fours += load<Pixel>(line + x);
    float total = (fours[0] + fours[1]) + (fours[2] + fours[3]);
    for (; x <= span.last; ++x) total += line[x];
    *out++ = std::min(int(total * normaliser + 0.5f), 255);
  }
}

void Shrinker::run() {
  const float normaliser = double(spans_.size()) / (double(source_.width) * kRowUnits);
  for (; next_ < out_height_; ++next_) {
    sum_rows();
    std::copy(sums_.begin(), sums_.end(), line_.begin());
    uint8_t* out = out_ + next_ * spans_.size() * source_.channels;
    source_.channels == 3 ? sum_pixels(out, normaliser) : sum_samples(out, normaliser);
  }
}

int shrink(Source source, int out_height, int out_width, uint8_t* out) {
  return guarded([&] {
    require(source.height > 0 && source.width > 0 && out_height > 0 && out_width > 0, "expected sizes above 0");
    Shrinker(source, out_height, out_width, out).run();
  });
}

}  // namespace
}  // namespace cluie

// Three bytes a pixel, in rows that start `stride` bytes apart.
CLUIE_API int cluie_shrink(const uint8_t* frame, int height, int width, int stride, int out_height, int out_width,
                           uint8_t* out) {
  return cluie::shrink({frame, height, width, 3, stride}, out_height, out_width, out);
}

// The same for one byte a pixel.
CLUIE_API int cluie_shrink_plane(const uint8_t* plane, int height, int width, int stride, int out_height, int out_width,
                                 uint8_t* out) {
  return cluie::shrink({plane, height, width, 1, stride}, out_height, out_width, out);
}
